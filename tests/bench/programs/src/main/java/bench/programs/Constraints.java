package bench.programs;

import bench.Program;
import org.chocosolver.solver.Model;
import org.chocosolver.solver.search.strategy.Search;
import org.chocosolver.solver.variables.IntVar;

/** Choco counts the ways to place eight queens. It backtracks by throwing exceptions. */
public class Constraints implements Program {
    @Override
    public long run() {
        Model model = new Model();
        IntVar[] rows = model.intVarArray("row", 8, 0, 7, false);
        for (int i = 0; i < rows.length; i++) {
            for (int j = i + 1; j < rows.length; j++) {
                model.arithm(rows[i], "!=", rows[j]).post();
                model.distance(rows[i], rows[j], "!=", j - i).post();
            }
        }
        model.getSolver().setSearch(Search.minDomLBSearch(rows));
        check(model.getSolver().findAllSolutions().size() == 92, "there are 92 ways");
        return model.getSolver().getNodeCount();
    }
}
