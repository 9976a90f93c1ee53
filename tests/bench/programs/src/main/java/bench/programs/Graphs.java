package bench.programs;

import bench.Program;
import java.util.Random;
import org.jgrapht.Graph;
import org.jgrapht.alg.scoring.PageRank;
import org.jgrapht.alg.shortestpath.DijkstraShortestPath;
import org.jgrapht.alg.spanning.KruskalMinimumSpanningTree;
import org.jgrapht.graph.DefaultWeightedEdge;
import org.jgrapht.graph.WeightedPseudograph;

/** Shortest paths, a spanning tree and PageRank in JGraphT. */
public class Graphs implements Program {
    private static final int VERTICES = 1500;

    @Override
    public long run() {
        Random random = new Random(1);
        Graph<Integer, DefaultWeightedEdge> graph = new WeightedPseudograph<>(DefaultWeightedEdge.class);
        for (int i = 0; i < VERTICES; i++) {
            graph.addVertex(i);
            for (int j = 0; j < 4 && i > 0; j++) {
                graph.setEdgeWeight(graph.addEdge(i, random.nextInt(i)), 1 + random.nextInt(99));
            }
        }
        double distance = new DijkstraShortestPath<>(graph).getPaths(0).getWeight(VERTICES - 1);
        var tree = new KruskalMinimumSpanningTree<>(graph).getSpanningTree();
        check(tree.getEdges().size() == VERTICES - 1, "the tree spans the graph");
        return (long) (distance + tree.getWeight() + 1e6 * new PageRank<>(graph).getVertexScore(0));
    }
}
