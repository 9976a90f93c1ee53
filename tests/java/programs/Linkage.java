import static java.lang.classfile.ClassFile.*;
import static java.lang.constant.ConstantDescs.*;

import java.lang.classfile.ClassBuilder;
import java.lang.classfile.CodeBuilder;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.reflect.InvocationTargetException;
import java.util.Arrays;
import java.util.function.Consumer;

/** The errors of classes that were compiled against something other than what they meet. */
// skip: stress-gc
public class Linkage {
    public static class Target {
        public static int shared;
        public final int fixed = Integer.parseInt("1");
        private int hidden;

        public Target() {}

        public static void function() {}

        public void method() {}

        private void secret() {}
    }

    public interface Left {
        default void both() {}
    }

    public interface Right {
        default void both() {}
    }

    public sealed interface Closed permits Only {}

    record Only() implements Closed {}

    static final ClassDesc MADE = ClassDesc.of("Made"), TARGET = ClassDesc.of("Linkage$Target");
    static final ClassDesc LEFT = ClassDesc.of("Linkage$Left"), RIGHT = ClassDesc.of("Linkage$Right");
    static final ClassDesc RUNNABLE = ClassDesc.of("java.lang.Runnable");

    static CodeBuilder create(CodeBuilder code, ClassDesc type) {
        return code.new_(type).dup().invokespecial(type, INIT_NAME, MTD_void);
    }

    /** The code fails when it runs, not when its class is loaded, and fails in the same way each time. */
    static void fails(Class<? extends Throwable> expected, Consumer<CodeBuilder> code, ClassDesc... interfaces)
            throws Exception {
        var run = new Check.Loader().define("Made", type -> type.withInterfaceSymbols(interfaces)
                .withMethodBody(INIT_NAME, MTD_void, ACC_PUBLIC,
                        body -> body.aload(0).invokespecial(CD_Object, INIT_NAME, MTD_void).return_())
                .withMethod("missing", MTD_void, ACC_STATIC | ACC_NATIVE, method -> {})
                .withMethodBody("run", MethodTypeDesc.of(CD_void, CD_int), ACC_PUBLIC | ACC_STATIC,
                        code.andThen(CodeBuilder::return_))).getMethod("run", int.class);
        for (int i = 0; i < 3; i++) {
            Check.equal(expected,
                    Check.fails(InvocationTargetException.class, () -> run.invoke(null, 0)).getCause().getClass());
        }
    }

    static void refused(Class<? extends Throwable> expected, Consumer<ClassBuilder> body) {
        Check.fails(expected, () -> new Check.Loader().define("Made", body));
    }

    public static void main(String[] args) throws Exception {
        var changed = IncompatibleClassChangeError.class;
        fails(NoClassDefFoundError.class, code -> code.new_(ClassDesc.of("Absent")));
        fails(NoSuchFieldError.class, code -> code.getstatic(TARGET, "shared", CD_long));
        fails(NoSuchMethodError.class, code -> code.invokestatic(TARGET, "absent", MTD_void));
        fails(changed, code -> code.getstatic(TARGET, "fixed", CD_int));
        fails(changed, code -> create(code, TARGET).getfield(TARGET, "shared", CD_int));
        fails(changed, code -> code.invokestatic(TARGET, "method", MTD_void));
        fails(changed, code -> create(code, TARGET).invokevirtual(TARGET, "function", MTD_void));
        fails(changed, code -> create(code, TARGET).invokeinterface(TARGET, "method", MTD_void));
        fails(changed, code -> create(code, TARGET).invokeinterface(RUNNABLE, "run", MTD_void));
        fails(IllegalAccessError.class, code -> create(code, TARGET).getfield(TARGET, "hidden", CD_int));
        fails(IllegalAccessError.class, code -> create(code, TARGET).invokevirtual(TARGET, "secret", MTD_void));
        fails(IllegalAccessError.class, code -> create(code, TARGET).iconst_0().putfield(TARGET, "fixed", CD_int));
        fails(IllegalAccessError.class, code -> code.ldc(ClassDesc.of("Check")));
        fails(IllegalAccessError.class, code -> code.ldc(ClassDesc.of("jdk.internal.misc.Unsafe")));
        fails(InstantiationError.class, code -> code.new_(RUNNABLE));
        fails(AbstractMethodError.class, code -> create(code, MADE).invokeinterface(RUNNABLE, "run", MTD_void),
                RUNNABLE);
        fails(changed, code -> create(code, MADE).invokevirtual(MADE, "both", MTD_void), LEFT, RIGHT);
        fails(UnsatisfiedLinkError.class, code -> code.invokestatic(MADE, "missing", MTD_void));

        refused(changed, type -> type.withSuperclass(CD_String));
        refused(changed, type -> type.withSuperclass(RUNNABLE));
        refused(changed, type -> type.withInterfaceSymbols(TARGET));
        refused(changed, type -> type.withInterfaceSymbols(ClassDesc.of("Linkage$Closed")));
        refused(changed, type -> type.withMethodBody("notify", MTD_void, ACC_PUBLIC, CodeBuilder::return_));
        refused(ClassCircularityError.class, type -> type.withSuperclass(MADE));
        refused(NoClassDefFoundError.class, type -> type.withSuperclass(ClassDesc.of("Absent")));
        refused(ClassFormatError.class, type -> type.withField("a", CD_int, 0).withField("a", CD_int, 0));

        byte[] whole = Check.classFile(Target.class);
        for (int length = 0; length < whole.length; length++) {
            byte[] cut = Arrays.copyOf(whole, length);
            Check.fails(ClassFormatError.class, () -> new Check.Loader().define(cut));
        }
    }
}
