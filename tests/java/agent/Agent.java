import java.lang.classfile.ClassFile;
import java.lang.classfile.ClassTransform;
import java.lang.classfile.CodeTransform;
import java.lang.classfile.instruction.ConstantInstruction;
import java.lang.instrument.ClassDefinition;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;

/** An agent that swaps one string constant for another in a class, and the program that it works on. */
public class Agent {
    static Instrumentation instrumentation;

    record Swap(String className, String from, String to) implements ClassFileTransformer {
        @Override
        public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] file) {
            return className.equals(name) ? apply(file) : null;
        }

        byte[] apply(byte[] file) {
            CodeTransform swap = (code, element) -> {
                if (element instanceof ConstantInstruction constant && from.equals(constant.constantValue())) {
                    code.loadConstant(to);
                } else {
                    code.with(element);
                }
            };
            return ClassFile.of().transformClass(ClassFile.of().parse(file), ClassTransform.transformingMethodBodies(swap));
        }
    }

    static class Subject implements Supplier<String> {
        private static int calls;
        private final String own = "field";

        static String word() {
            return "plain";
        }

        @Override
        public synchronized String get() {
            Supplier<String> lambda = () -> own;
            calls++;
            return word() + " " + lambda.get() + " " + Subject.class.getSimpleName();
        }
    }

    /** Changes a class of the JDK, if it runs as its own agent, and with an argument stays that way. */
    public static class Keeper {
        public static void agentmain(String options, Instrumentation given) throws Exception {
            given.addTransformer(new Swap("java/util/Optional", "Optional.empty", "nothing"), true);
            given.retransformClasses(Optional.class);
        }

        public static void main(String[] args) throws InterruptedException {
            show(() -> Optional.empty().toString());
            Thread.sleep(args.length * 600_000L);
        }
    }

    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
        given.addTransformer(new Swap("Agent$Subject", "plain", options));
    }

    static String once(Supplier<String> supplier) {
        return supplier.get();
    }

    /** Calls it often enough to have it compiled and inlined, and requires one answer throughout. */
    static void show(Supplier<String> supplier) {
        String first = once(supplier);
        for (int i = Check.rounds(100_000); i > 0; i--) {
            Check.equal(first, once(supplier));
        }
        System.out.println(first);
    }

    public static void main(String[] args) throws Exception {
        Subject subject = new Subject();
        Supplier<String> library = () -> Optional.empty().toString();
        show(subject);
        show(library);

        var swaps = List.of(new Swap("Agent$Subject", "loaded", "retransformed"),
                new Swap("java/util/Optional", "Optional.empty", "nothing"));
        swaps.forEach(swap -> instrumentation.addTransformer(swap, true));
        instrumentation.retransformClasses(Subject.class, Optional.class);
        show(subject);
        show(library);

        swaps.forEach(instrumentation::removeTransformer);
        instrumentation.retransformClasses(Subject.class, Optional.class);
        show(subject);
        show(library);

        byte[] file = Check.classFile(Subject.class);
        instrumentation.redefineClasses(new ClassDefinition(Subject.class, new Swap("", "plain", "redefined").apply(file)));
        show(subject);
        byte[] grown = ClassFile.of().transformClass(ClassFile.of().parse(file),
                ClassTransform.endHandler(type -> type.withField("more", java.lang.constant.ConstantDescs.CD_int, 0)));
        Check.failsAlike(UnsupportedOperationException.class,
                () -> instrumentation.redefineClasses(new ClassDefinition(Subject.class, grown)));

        Check.equal(4 * (Check.rounds(100_000) + 1), Subject.calls);
        Check.that(List.of(instrumentation.getAllLoadedClasses()).containsAll(List.of(Subject.class, String[].class)));
        Check.that(List.of(instrumentation.getInitiatedClasses(Agent.class.getClassLoader())).contains(Subject.class));
        Check.that(!instrumentation.isModifiableClass(int[].class) && instrumentation.getObjectSize(new long[8]) == 80);
    }
}
