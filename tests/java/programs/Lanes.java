import java.util.Arrays;
import java.util.Random;

/** Loops that are vectorised give what one turn at a time gives, for awkward numbers and overlapping arrays. */
// skip: int stress-gc
public class Lanes {
    static final double[] AWKWARD = {
        0.0, -0.0, 0.5, -0.5, 1.5, 2.5, -1.5, Double.NaN, 1 / 0.0, -1 / 0.0, 2147483647.0, 2147483647.5, 2147483648.0,
        2147483520.0, -2147483648.0, -2147483649.0, 1e19, -1e19, 1e-310, 255.99,
    };
    static final int LENGTH = 100;
    static final Random RANDOM = new Random(1);

    interface Loop {
        void run(Lanes in, int from, int to, int skew);
    }

    final double[] doubles = new double[LENGTH], moreDoubles = new double[LENGTH];
    final float[] floats = new float[LENGTH], moreFloats = new float[LENGTH];
    final int[] ints = new int[LENGTH];
    final byte[] bytes = new byte[LENGTH];
    long total;

    Lanes() {
        for (int i = 0; i < LENGTH; i++) {
            floats[i] = (float) (doubles[i] = AWKWARD[RANDOM.nextInt(AWKWARD.length)]);
            moreFloats[i] = (float) (moreDoubles[i] = AWKWARD[RANDOM.nextInt(AWKWARD.length)]);
            bytes[i] = (byte) (ints[i] = RANDOM.nextInt());
        }
    }

    /** Each round has new numbers, and other bounds. */
    static void repeat(String name, Loop loop) {
        long digest = 0;
        for (int round = 0; round < 20 + Check.rounds(800); round++) {
            Lanes in = new Lanes();
            loop.run(in, 10 + RANDOM.nextInt(9), 90 - RANDOM.nextInt(round % 8 == 0 ? 80 : 9), RANDOM.nextInt(19) - 9);
            digest = digest * 31 + in.total + Arrays.deepHashCode(new Object[] {in.doubles, in.floats, in.ints, in.bytes});
        }
        System.out.println(name + " " + digest);
    }

    public static void main(String[] args) {
        repeat("extremes", (in, from, to, _) -> {
            for (int i = from; i < to; i++)
                in.floats[i] = Math.max(in.floats[i], in.moreFloats[i]);
            for (int i = from; i < to; i++)
                in.doubles[i] = Math.min(in.doubles[i], in.moreDoubles[i]);
        });
        repeat("clamps", (in, from, to, _) -> {
            for (int i = from; i < to; i++) {
                in.floats[i] = Math.min(Math.max(in.floats[i], -0f), in.moreFloats[i]);
                in.doubles[i] = Math.max(0.0, Math.min(in.doubles[i], 2));
            }
        });
        repeat("floats to ints", (in, from, to, _) -> {
            for (int i = from; i < to; i++) {
                in.ints[i] = (int) in.floats[i];
                in.bytes[i] = (byte) (in.moreFloats[i] * 3);
            }
        });
        repeat("doubles to ints", (in, from, to, _) -> {
            for (int i = from; i < to; i++)
                in.ints[i] = (int) in.doubles[i] + (int) in.floats[i];
        });
        repeat("rounding", (in, from, to, _) -> {
            for (int i = from; i < to; i++)
                in.doubles[i] = Math.floor(in.doubles[i]) * Math.ceil(in.moreDoubles[i]) - Math.rint(in.doubles[i]);
        });
        repeat("fused", (in, from, to, skew) -> {
            for (int i = from; i < to; i++)
                in.floats[i] = Math.fma(in.floats[i], 1.1f, in.moreFloats[i]);
            for (int i = from; i < to; i++)
                in.doubles[i] = Math.fma(in.moreDoubles[i], in.moreDoubles[i], skew);
        });
        repeat("falling", (in, from, to, skew) -> {
            for (int i = to; i >= from; i--)
                in.ints[i] = Math.max(in.ints[i], in.ints[i + skew] + i);
            for (int i = to; i > from; i--)
                in.bytes[i + skew] = (byte) (in.bytes[i] + 1);
        });
        repeat("rows", (in, from, to, skew) -> {
            int[][] rows = {in.ints, new int[LENGTH], in.ints.clone()};
            for (int row = 0; row < rows.length; row++)
                for (int i = from; i < to; i++)
                    in.ints[i] += rows[row][i + skew];
            // The index is known to be in range only inside the test, so its load must not leave the loop.
            int wild = skew << 26;
            for (int i = from; i < to; i++)
                if (wild >= 0 && wild < rows.length)
                    in.total += rows[wild][i];
        });
        repeat("falling totals", (in, from, to, _) -> {
            int total = 0, steps = 0;
            for (int i = to; i >= from; i--, steps += 3)
                total += in.ints[i] ^ i;
            for (int i = to; i > from; i--)
                steps += 5;
            in.total = total * 1000L + steps;
        });
    }
}
