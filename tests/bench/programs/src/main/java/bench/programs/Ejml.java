package bench.programs;

import bench.Program;
import java.util.Random;
import org.ejml.data.DMatrixRMaj;
import org.ejml.dense.row.CommonOps_DDRM;
import org.ejml.dense.row.MatrixFeatures_DDRM;
import org.ejml.dense.row.NormOps_DDRM;
import org.ejml.dense.row.RandomMatrices_DDRM;

/** Dense linear algebra: products, a solution and element-wise steps. */
public class Ejml implements Program {
    private static final int SIZE = 96;

    private final Random random = new Random(3);
    private final DMatrixRMaj left = RandomMatrices_DDRM.rectangle(SIZE, SIZE, random);
    private final DMatrixRMaj right = RandomMatrices_DDRM.rectangle(SIZE, SIZE, random);

    @Override
    public long run() {
        DMatrixRMaj product = CommonOps_DDRM.mult(left, right, null), solved = new DMatrixRMaj(SIZE, SIZE);
        check(CommonOps_DDRM.solve(left, product, solved), "the matrix is regular");
        check(MatrixFeatures_DDRM.isIdentical(solved, right, 1e-6), "solving undoes multiplying");
        for (int step = 0; step < 40; step++) {
            CommonOps_DDRM.scale(0.5, product);
            CommonOps_DDRM.addEquals(product, 0.25, left);
            CommonOps_DDRM.elementMult(product, right);
        }
        return Double.doubleToLongBits(NormOps_DDRM.normF(CommonOps_DDRM.multTransB(product, left, null)));
    }
}
