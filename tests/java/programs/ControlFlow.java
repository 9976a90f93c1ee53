/** Switches, loops that get compiled while they run, stack shuffles, and calls with many arguments. */
public class ControlFlow {
    enum Colour { RED, GREEN, BLUE }

    sealed interface Shape permits Circle, Square {}

    record Circle(double radius) implements Shape {}

    record Square(int side) implements Shape {}

    long wide;
    int narrow;

    @SuppressWarnings("fallthrough")
    static int dense(int key) {
        int result = 0;
        switch (key) {
            case -2: result += 1;
            case -1: result += 2; break;
            case 1: return 40;
            case 2: case 3: result = 5;
            default: result += 100;
        }
        return result;
    }

    static int sparse(int key) {
        return switch (key) {
            case Integer.MIN_VALUE -> 1;
            case -1000 -> 2;
            case 0 -> 3;
            case 77 -> 4;
            case Integer.MAX_VALUE -> 5;
            default -> 6;
        };
    }

    static int topmost(int key) {
        return switch (key) {
            case Integer.MAX_VALUE - 2 -> 1;
            case Integer.MAX_VALUE - 1 -> 2;
            case Integer.MAX_VALUE -> 3;
            default -> 4;
        };
    }

    static String describe(Object value) {
        return switch (value) {
            case null -> "null";
            case Circle(double radius) when radius > 1 -> "large circle";
            case Shape shape -> shape.toString();
            case Colour colour when colour == Colour.RED -> "red";
            case String text -> switch (text) {
                case "Aa" -> "first";
                case "BB" -> "same hash";
                default -> "text";
            };
            default -> "other";
        };
    }

    static double many(int a, long b, float c, double d, Object e, byte f, long g, double h, int i, float j, char k,
            double l, long m, String n, float o, double p, short q, double r, float s, boolean t) {
        return a + 2 * b + 3 * c + 4 * d + e.hashCode() + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k + 12 * l
                + 13 * m + n.length() + 15 * o + 16 * p + 17 * q + 18 * r + 19 * s + (t ? 20 : 0);
    }

    long shuffles(long[] longs, int[] ints) {
        long a = longs[0] = wide = longs[1]++;
        int b = ints[0] = narrow = ints[1]--;
        return a + b + wide++ + narrow++ + (longs[0] += 5) + (ints[0] <<= 2);
    }

    /** More live values than registers, rotated in a loop that is entered once. */
    static long rotate(int count) {
        int a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8;
        long i = 9, j = 10, k = 11, l = 12, m = 13, n = 14, o = 15, p = 16;
        double x = 0.5, y = 1.5;
        Object left = "left", right = new int[3];
        outer:
        for (int step = 0; step < count; step++) {
            int t = a;
            a = b; b = c; c = d; d = e; e = f; f = g; g = h; h = t + step;
            long u = i;
            i = j; j = k; k = l; l = m; m = n; n = o; o = p; p = u * 3 + a;
            double z = x;
            x = y; y = z + 1;
            Object swapped = left;
            left = right; right = swapped;
            for (int inner = 0; ; inner++) {
                if (inner == (step & 3)) {
                    continue outer;
                }
                c ^= inner;
            }
        }
        return a + b + c + d + e + f + g + h + i + j + k + l + m + n + o + p + (long) (x * y)
                + (left instanceof String ? 1 : 2);
    }

    public static void main(String[] args) {
        int[] keys = {Integer.MIN_VALUE, -1000, -3, -2, -1, 0, 1, 2, 3, 4, 77, 0x7ffffffd, Integer.MAX_VALUE};
        long sum = 0;
        ControlFlow flow = new ControlFlow();
        long[] longs = {1, 2};
        int[] ints = {3, 4};
        for (int i = 0, end = Check.rounds(20000); i < end; i++) {
            for (int key : keys) {
                sum = sum * 31 + dense(key) + sparse(key) * 7 + topmost(key) * 11;
            }
            sum += flow.shuffles(longs, ints);
            sum += (long) many(i, 2, 3, 4, "e", (byte) -6, 7, 8, 9, 10, 'k', 12, 13, "n", 15, 16, (short) -17, 18, i,
                    true);
        }
        System.out.println(sum);
        System.out.println(rotate(Check.rounds(1_000_001)));
        for (Object value : new Object[] {null, new Circle(2), new Square(3), Colour.RED, Colour.BLUE, "Aa", "BB",
                ""}) {
            System.out.println(describe(value));
        }
    }
}
