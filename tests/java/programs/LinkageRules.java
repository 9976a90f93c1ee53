import static java.lang.classfile.ClassFile.*;
import static java.lang.constant.ConstantDescs.*;

import java.lang.classfile.ClassBuilder;
import java.lang.classfile.ClassFile;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.Label;
import java.lang.classfile.attribute.NestHostAttribute;
import java.lang.classfile.attribute.PermittedSubclassesAttribute;
import java.lang.classfile.instruction.DiscontinuedInstruction.JsrInstruction;
import java.lang.classfile.instruction.DiscontinuedInstruction.RetInstruction;
import java.lang.constant.ClassDesc;
import java.lang.constant.DirectMethodHandleDesc.Kind;
import java.lang.constant.MethodHandleDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.InvocationTargetException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.function.Consumer;

/** Corners of verification and resolution that javac's output never reaches. */
// skip: stress-gc
public class LinkageRules {
    static final MethodTypeDesc NUMBER = MethodTypeDesc.of(CD_int);
    static final ClassDesc MAIN = ClassDesc.of("Main"), OTHER = ClassDesc.of("Other");

    static byte[] build(String name, int version, Consumer<ClassBuilder> body) {
        return ClassFile.of().build(ClassDesc.of(name), type -> body.accept(type.withVersion(version, 0)));
    }

    static ClassBuilder withRun(ClassBuilder type, Consumer<CodeBuilder> code) {
        return type.withMethodBody("run", NUMBER, ACC_PUBLIC | ACC_STATIC, code);
    }

    /** Defines its classes when they are asked for, and notes which were. */
    static class World extends ClassLoader {
        final Map<String, byte[]> files = new HashMap<>();
        final List<String> asked = new ArrayList<>();

        World with(String name, int version, Consumer<ClassBuilder> body) {
            files.put(name, build(name, version, body));
            return this;
        }

        World withMain(int version, Consumer<CodeBuilder> code) {
            return with("Main", version, type -> withRun(type, code));
        }

        @Override
        protected Class<?> findClass(String name) throws ClassNotFoundException {
            asked.add(name);
            byte[] file = files.get(name);
            if (file == null) {
                throw new ClassNotFoundException(name);
            }
            return defineClass(name, file, 0, file.length);
        }

        /** The result of Main.run, or its error without the loaders' hashes. */
        String run() throws ReflectiveOperationException {
            try {
                return String.valueOf(loadClass("Main").getMethod("run").invoke(null));
            } catch (InvocationTargetException e) {
                return e.getCause().toString().replaceAll("@\\p{XDigit}+", "");
            }
        }
    }

    static void extend(World world, String name, String parent, int version, int access, int result) {
        world.with(name, version, type -> type.withSuperclass(ClassDesc.of(parent))
                .withMethodBody(INIT_NAME, MTD_void, ACC_PUBLIC,
                        code -> code.aload(0).invokespecial(ClassDesc.of(parent), INIT_NAME, MTD_void).return_())
                .withMethodBody("m", NUMBER, access, code -> code.loadConstant(result).ireturn()));
    }

    static void overridingIsTransitiveSinceJava7() throws Exception {
        for (int version : new int[] {JAVA_6_VERSION, JAVA_7_VERSION}) {
            ClassDesc last = ClassDesc.of("q.C");
            World world = new World().withMain(JAVA_8_VERSION, code -> code.new_(last).dup()
                    .invokespecial(last, INIT_NAME, MTD_void).invokevirtual(ClassDesc.of("p.A"), "m", NUMBER).ireturn());
            extend(world, "p.A", "java.lang.Object", JAVA_8_VERSION, ACC_PUBLIC, 1);
            extend(world, "p.B", "p.A", JAVA_8_VERSION, 0, 2);
            extend(world, "q.C", "p.B", version, ACC_PUBLIC, 3);
            Check.equal(version == JAVA_6_VERSION ? "2" : "3", world.run());
        }
    }

    static void subroutinesRun() throws Exception {
        Check.equal("12", new World().withMain(JAVA_1_VERSION, code -> {
            Label twice = code.newLabel();
            code.iconst_3().istore(0).with(JsrInstruction.of(twice)).with(JsrInstruction.of(twice)).iload(0).ireturn();
            code.labelBinding(twice).astore(1).iload(0).dup().iadd().istore(0).with(RetInstruction.of(1));
        }).run());
    }

    static void verifyingLeavesOptionalClassesAlone() throws Exception {
        for (int version : new int[] {JAVA_5_VERSION, JAVA_8_VERSION}) {
            World world = new World().with("Main", version, type -> withRun(type, code -> code.iconst_1().ireturn())
                    .withMethodBody("pass", MethodTypeDesc.of(OTHER, OTHER), ACC_STATIC, code -> code.aload(0).areturn())
                    .withMethodBody("widen", MethodTypeDesc.of(CD_Object, OTHER), ACC_STATIC,
                            code -> code.aload(0).areturn()));
            Check.equal("1", world.run());
            Check.equal(List.of("Main"), world.asked);
        }
    }

    static void aHiddenClassIsNotItsNamesake() {
        ClassDesc namesake = ClassDesc.of("LinkageRules");
        byte[] file = build("LinkageRules", JAVA_17_VERSION, type -> type.withField("f", CD_int, 0)
                .withMethodBody("peek", MethodTypeDesc.of(CD_int, namesake), ACC_STATIC,
                        code -> code.aload(0).getfield(namesake, "f", CD_int).ireturn()));
        Check.fails(VerifyError.class, () -> MethodHandles.lookup().defineHiddenClass(file, true));
    }

    static void aHandleMissesItsMemberFirst() throws Exception {
        var handle = MethodHandleDesc.ofMethod(Kind.STATIC, MAIN, "absent", MethodTypeDesc.of(OTHER));
        System.out.println(new World().withMain(JAVA_8_VERSION, code -> code.ldc(handle).iconst_0().ireturn()).run());
    }

    static void refusalsNameTheirCause() throws Exception {
        for (ClassDesc host : List.of(MAIN, ClassDesc.of("Absent"))) {
            System.out.println(new World()
                    .withMain(JAVA_17_VERSION, code -> code.getstatic(OTHER, "f", CD_int).ireturn())
                    .with("Other", JAVA_17_VERSION,
                            type -> type.with(NestHostAttribute.of(host)).withField("f", CD_int, ACC_PRIVATE | ACC_STATIC))
                    .run());
        }
        System.out.println(new World().withMain(JAVA_17_VERSION, code -> code.ldc(OTHER).iconst_0().ireturn())
                .with("Other", JAVA_17_VERSION, type -> type.withSuperclass(ClassDesc.of("Sealed")))
                .with("Sealed", JAVA_17_VERSION, type -> type.with(PermittedSubclassesAttribute.ofSymbols(MAIN)))
                .run());
    }

    /** While one thread is in the loader, another resolves the same constant with the opposite result. */
    static void racingThreadsSeeOneOutcome(boolean slowOneFails) throws Exception {
        CountDownLatch entered = new CountDownLatch(1), overtaken = new CountDownLatch(1);
        byte[] file = build("Other", JAVA_8_VERSION, type -> {});
        class Racy extends ClassLoader {
            static {
                registerAsParallelCapable();
            }

            final Class<?> main;

            Racy() {
                byte[] bytes = build("Main", JAVA_8_VERSION, type -> withRun(type, code -> code.ldc(OTHER).iconst_1().ireturn()));
                main = defineClass("Main", bytes, 0, bytes.length);
            }

            @Override
            public Class<?> loadClass(String name) throws ClassNotFoundException {
                if (!name.equals("Other")) {
                    return super.loadClass(name);
                }
                boolean isSlow = entered.getCount() == 1;
                entered.countDown();
                while (isSlow && overtaken.getCount() > 0) {
                    Thread.yield();
                }
                if (isSlow == slowOneFails) {
                    throw new ClassNotFoundException(name);
                }
                return defineClass(name, file, 0, file.length);
            }

            boolean succeeds() {
                try {
                    return main.getMethod("run").invoke(null).equals(1);
                } catch (ReflectiveOperationException e) {
                    return false;
                }
            }
        }
        Racy loader = new Racy();
        boolean[] slowSucceeded = new boolean[1];
        Thread slow = Thread.ofPlatform().start(() -> slowSucceeded[0] = loader.succeeds());
        entered.await();
        Check.equal(slowOneFails, loader.succeeds());
        overtaken.countDown();
        slow.join();
        Check.equal(slowOneFails, slowSucceeded[0]);
    }

    public static void main(String[] args) throws Exception {
        overridingIsTransitiveSinceJava7();
        subroutinesRun();
        verifyingLeavesOptionalClassesAlone();
        aHiddenClassIsNotItsNamesake();
        aHandleMissesItsMemberFirst();
        refusalsNameTheirCause();
        racingThreadsSeeOneOutcome(true);
        racingThreadsSeeOneOutcome(false);
    }
}
