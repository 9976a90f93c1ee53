package bench.programs;

import bench.Program;
import java.util.Random;
import java.util.stream.Stream;
import org.locationtech.jts.geom.Coordinate;
import org.locationtech.jts.geom.GeometryFactory;
import org.locationtech.jts.triangulate.DelaunayTriangulationBuilder;

/** Triangulating points, and widening and intersecting paths, with JTS. */
public class Geometry implements Program {
    private final GeometryFactory factory = new GeometryFactory();
    private final Coordinate[] points;

    public Geometry() {
        Random random = new Random(3);
        points = Stream.generate(() -> new Coordinate(random.nextInt(10000), random.nextInt(10000)))
                .limit(600)
                .toArray(Coordinate[]::new);
    }

    @Override
    public long run() {
        var sites = factory.createMultiPointFromCoords(points);
        DelaunayTriangulationBuilder builder = new DelaunayTriangulationBuilder();
        builder.setSites(sites);
        var triangles = builder.getTriangles(factory);
        check(Math.abs(triangles.getArea() / sites.convexHull().getArea() - 1) < 0.02, "triangles cover the hull");
        var first = factory.createLineString(java.util.Arrays.copyOfRange(points, 0, 30)).buffer(60);
        var second = factory.createLineString(java.util.Arrays.copyOfRange(points, 30, 60)).buffer(60);
        return triangles.getNumGeometries() * 31L + Math.round(first.intersection(second).getArea() / 1000);
    }
}
