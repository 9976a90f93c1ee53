import java.util.concurrent.CountDownLatch;

/** When and in which order classes are initialised (JVMS 5.5), and what a failure leaves behind. */
public class Initialisation {
    static int note(String what) {
        System.out.println(what);
        return 1;
    }

    interface Plain {
        int PLAIN = note("Plain");
    }

    interface WithDefault {
        int VALUE = note("WithDefault");

        default void method() {}
    }

    interface Below extends WithDefault {
        int BELOW = note("Below");
    }

    static class Parent {
        static int inherited = note("Parent");
    }

    static class Child extends Parent implements Plain, Below {
        static final String CONSTANT = "constant";
        static int own = note("Child");
    }

    static class Egg {
        static int value = Hen.value + 1;
    }

    static class Hen {
        static int value = Egg.value + 10;
    }

    static class Broken {
        static int value = Integer.parseInt("broken");
    }

    static class BrokenChild extends Broken {}

    static class Late {
        static int value = note("Late") + 4;
    }

    static final CountDownLatch ENTERED = new CountDownLatch(1);

    static class Slow {
        static int value;

        static {
            ENTERED.countDown();
            for (int i = Check.rounds(30000); i > 0; i--) {
                read();
            }
            java.util.concurrent.locks.LockSupport.parkNanos(50_000_000);
            value = 7;
        }

        static int read() {
            return value;
        }
    }

    static int maybe(boolean touch) {
        return touch ? Late.value : 0;
    }

    public static void main(String[] args) throws Exception {
        Object other = args;
        note(Child.CONSTANT + new Child[1].length + Child.class.getName() + (other instanceof Child));
        Class.forName("Initialisation$Child", false, Initialisation.class.getClassLoader());
        note("inherited " + Child.inherited);
        note("created " + (new Child() != null));
        note("field of an interface " + Child.PLAIN);
        Check.equal(11, Egg.value);
        Check.equal(10, Hen.value);

        var error = Check.fails(ExceptionInInitializerError.class, () -> new BrokenChild());
        Check.equal(NumberFormatException.class, error.getCause().getClass());
        Check.failsAlike(NoClassDefFoundError.class, () -> Broken.value++);
        Check.failsAlike(NoClassDefFoundError.class, () -> new BrokenChild());

        for (int i = Check.rounds(50000); i > 0; i--) {
            Check.that(maybe(false) == 0);
        }
        note("not yet");
        Check.equal(5, maybe(true));

        new Thread(() -> Slow.read()).start();
        ENTERED.await();
        Check.equal(7, Slow.read());
    }
}
