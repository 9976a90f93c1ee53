import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.util.Arrays;

/** The Java half of natives.c. */
public class Natives {
    static long counter = 5;
    String text = "h\u00e9llo \u4e16\ud83d\ude00";

    static class Sub extends Natives {
        @Override
        String describe(byte small, float real, Object any) {
            return "sub " + super.describe(small, real, any);
        }
    }

    String describe(byte small, float real, Object any) {
        return small + " " + real + " " + any;
    }

    static void greet() {
        System.gc();
        System.out.println("from " + Thread.currentThread().getName() + " " + Thread.currentThread().isDaemon());
    }

    static native double spill(int a, double b, long c, float d, byte e, double f, short g, double h, char i, double j,
        boolean k, double l, long m, double n, int[] o, double p, long q, float r, long s, long t, long u, long v);
    static native byte over_loaded(int value);
    static native byte over_loaded(String[] values);
    static native float registered(float value);
    static native void missing(int[] values, String text);
    native String calls();
    native String fields();
    static native int[] arrays(int[] values);
    static native boolean references(Object kept);
    static native void rethrow(Runnable task);
    static native Method reflect();
    static native ByteBuffer buffer();
    static native void attach();
    static native int loads();

    @SuppressWarnings("restricted")
    public static void main(String[] args) {
        System.load(args[0]);
        System.out.println(spill(1, 2, 3, 4, (byte) -5, 6, (short) -7, 8, '\uffff', 10, true, 12, 13, 14, new int[15], 16,
            17, 18, 19, 20, 21, 22));
        System.out.println(over_loaded(0x1ff) + " " + over_loaded(new String[3]) + " " + registered(1.5f));
        System.out.println(new Sub().calls());
        System.out.println(new Natives().fields() + " " + counter);
        int[] values = {1, 2, 3};
        System.out.println(Arrays.toString(arrays(values)) + Arrays.toString(values));
        System.out.println(references(new Object()));
        System.out.println(reflect() + " " + buffer().get(1));
        attach();
        System.out.println("loads: " + loads());
        for (Runnable failing : new Runnable[] {
                 () -> missing(null, null), () -> rethrow(() -> { throw new Error(); }), () -> arrays(new int[1])}) {
            try {
                failing.run();
            } catch (Throwable e) {
                System.out.println(e);
            }
        }
    }
}
