package bench.programs;

import bench.Program;
import java.util.Random;
import org.apache.commons.math3.complex.Complex;
import org.apache.commons.math3.linear.LUDecomposition;
import org.apache.commons.math3.linear.MatrixUtils;
import org.apache.commons.math3.linear.RealMatrix;
import org.apache.commons.math3.linear.SingularValueDecomposition;
import org.apache.commons.math3.stat.descriptive.DescriptiveStatistics;
import org.apache.commons.math3.transform.DftNormalization;
import org.apache.commons.math3.transform.FastFourierTransformer;
import org.apache.commons.math3.transform.TransformType;

/** Matrix decompositions, a Fourier transform and statistics. */
public class CommonsMath implements Program {
    private static final int SIZE = 80;

    private final double[] signal = new Random(1).doubles(16384).toArray();
    private final RealMatrix matrix = MatrixUtils.createRealMatrix(SIZE, SIZE);

    public CommonsMath() {
        for (int i = 0; i < SIZE * SIZE; i++) {
            matrix.setEntry(i / SIZE, i % SIZE, signal[i]);
        }
    }

    @Override
    public long run() {
        RealMatrix product = new LUDecomposition(matrix).getSolver().getInverse().multiply(matrix);
        check(product.subtract(MatrixUtils.createRealIdentityMatrix(SIZE)).getNorm() < 1e-8, "the inverse inverts");
        var fourier = new FastFourierTransformer(DftNormalization.STANDARD);
        Complex[] back = fourier.transform(fourier.transform(signal, TransformType.FORWARD), TransformType.INVERSE);
        check(Math.abs(back[77].getReal() - signal[77]) < 1e-9, "the signal comes back");
        var statistics = new DescriptiveStatistics(signal);
        return Double.doubleToLongBits(new SingularValueDecomposition(matrix).getConditionNumber()
                + statistics.getPercentile(90) + statistics.getVariance());
    }
}
