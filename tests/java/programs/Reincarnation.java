import java.lang.reflect.Array;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntSupplier;

/** One class file is defined again and again while its earlier classes are unloaded. None inherits anything. */
// options: -Xmx32m
public class Reincarnation {
    public static final AtomicInteger births = new AtomicInteger();
    static volatile Object sink;

    public static final class Life implements IntSupplier {
        static final int NUMBER = births.incrementAndGet();
        static final Object[] OWN = new Life[] {new Life()};

        @Override
        public int getAsInt() {
            return OWN[0].getClass() == getClass() ? NUMBER : -1;
        }
    }

    /** It outlives the classes whose code it inlines. */
    static long ask(IntSupplier life, int times) {
        long sum = 0;
        for (int i = 0; i < times; i++)
            sum += life.getAsInt();
        return sum;
    }

    public static void main(String[] args) throws Exception {
        byte[] file = Check.classFile(Life.class);
        Object[] lasting = new Object[2048];
        for (int number = 1, end = 300 + Check.rounds(3000); number <= end; number++) {
            Class<?> type = new Check.Loader().define(file);
            IntSupplier life = (IntSupplier) type.getConstructor().newInstance();
            int times = number % 16 == 0 ? Check.rounds(100_000) : 2;
            Check.equal((long) number * times, ask(life, times));
            Check.that(Array.newInstance(type, 0).getClass().getComponentType() == type);
            for (int i = 0; i < 32; i++)
                sink = lasting[(number * 32 + i) % lasting.length] = new byte[1000];
        }
        System.out.println(births.get());
    }
}
