import static java.lang.classfile.ClassFile.*;
import static java.lang.constant.ConstantDescs.*;

import java.lang.classfile.ClassBuilder;
import java.lang.classfile.CodeBuilder;
import java.lang.constant.ClassDesc;
import java.lang.constant.DirectMethodHandleDesc.Kind;
import java.lang.constant.MethodHandleDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.InvocationTargetException;
import java.util.concurrent.CountDownLatch;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** Classes that were compiled apart and do not fit. Each error is worded as HotSpot words it. */
// skip: stress-gc
public class LinkageMessages {
    static final ClassDesc A = ClassDesc.of("A"), B = ClassDesc.of("B"), C = ClassDesc.of("C");
    static final ClassDesc I = ClassDesc.of("I"), J = ClassDesc.of("J"), FAR = ClassDesc.of("p.Far");
    static final MethodTypeDesc NUMBER = LinkageRules.NUMBER;
    static final int NONE = -1, CONCRETE = ACC_PUBLIC, ABSTRACT = ACC_PUBLIC | ACC_ABSTRACT;
    static final int INTERFACE = ABSTRACT | ACC_INTERFACE;

    /** Each class has at most the method `int m()` and the field `int f`, with the flags in `member`. */
    static class World extends LinkageRules.World {
        World type(ClassDesc name, int flags, int member, ClassDesc parent, ClassDesc... interfaces) {
            String descriptor = name.descriptorString();
            with(descriptor.substring(1, descriptor.length() - 1).replace('/', '.'), JAVA_17_VERSION, type -> {
                type.withFlags(flags).withSuperclass(parent).withInterfaceSymbols(interfaces);
                if (flags != INTERFACE) {
                    type.withMethodBody(INIT_NAME, MTD_void, ACC_PUBLIC,
                            code -> code.aload(0).invokespecial(parent, INIT_NAME, MTD_void).return_());
                }
                if (member != NONE) {
                    addMembers(type, flags, member);
                }
            });
            return this;
        }

        static void addMembers(ClassBuilder type, int flags, int member) {
            if ((member & (ACC_ABSTRACT | ACC_NATIVE)) != 0) {
                type.withMethod("m", NUMBER, member, method -> {});
                return;
            }
            type.withMethodBody("m", NUMBER, member, code -> code.iconst_1().ireturn());
            if (flags != INTERFACE) {
                type.withField("f", CD_int, member);
            }
        }

        World face(ClassDesc name, int member, ClassDesc... parents) {
            return type(name, INTERFACE, member, CD_Object, parents);
        }

        void show(String title, Consumer<CodeBuilder> body) throws ReflectiveOperationException {
            System.out.println(title + ": " + withMain(JAVA_17_VERSION, body.andThen(CodeBuilder::ireturn)).run());
        }
    }

    static World world() {
        return new World();
    }

    static CodeBuilder make(CodeBuilder code, ClassDesc type) {
        return code.new_(type).dup().invokespecial(type, INIT_NAME, MTD_void);
    }

    static Consumer<CodeBuilder> virtual(ClassDesc receiver, ClassDesc named) {
        return code -> make(code, receiver).invokevirtual(named, "m", NUMBER);
    }

    static Consumer<CodeBuilder> through(ClassDesc receiver, ClassDesc named) {
        return code -> make(code, receiver).invokeinterface(named, "m", NUMBER);
    }

    static void selection() throws Exception {
        world().type(A, ABSTRACT, ABSTRACT, CD_Object).type(B, CONCRETE, NONE, A).show("inherited", virtual(B, A));
        world().type(A, CONCRETE, CONCRETE, CD_Object).type(B, ABSTRACT, ABSTRACT, A).type(C, CONCRETE, NONE, B)
                .show("made abstract", virtual(C, A));
        world().type(A, ABSTRACT, ABSTRACT, CD_Object).type(B, ABSTRACT, ABSTRACT, A).type(C, CONCRETE, NONE, B)
                .show("abstract twice", virtual(C, A));
        world().face(I, ABSTRACT).type(A, CONCRETE, NONE, CD_Object, I).show("unimplemented", through(A, I));
        world().face(I, ABSTRACT).type(A, CONCRETE, NONE, CD_Object, I).show("as virtual", virtual(A, A));
        world().face(I, ABSTRACT).type(A, ABSTRACT, ABSTRACT, CD_Object, I).type(B, CONCRETE, NONE, A)
                .show("abstract in a class", through(B, I));
        world().face(I, ABSTRACT).face(J, ABSTRACT, I).type(A, CONCRETE, NONE, CD_Object, J)
                .show("abstract in two interfaces", through(A, I));
        world().face(I, CONCRETE).face(J, ABSTRACT, I).type(A, CONCRETE, NONE, CD_Object, J)
                .show("default made abstract", through(A, I));
        world().face(I, CONCRETE).face(J, ABSTRACT, I).type(A, CONCRETE, NONE, CD_Object, J)
                .show("the same, as virtual", virtual(A, A));
        world().face(I, CONCRETE).face(J, CONCRETE).type(A, CONCRETE, NONE, CD_Object, I, J)
                .show("two defaults", through(A, J));
        world().face(I, CONCRETE).face(J, CONCRETE).type(A, CONCRETE, NONE, CD_Object, I, J)
                .show("two defaults, as virtual", virtual(A, A));
        world().face(I, ABSTRACT).type(A, CONCRETE, 0, CD_Object, I).show("not public", through(A, I));
        world().face(I, ABSTRACT).type(A, CONCRETE, ACC_PRIVATE, CD_Object, I).show("private", through(A, I));
        world().face(I, ABSTRACT).type(A, CONCRETE, CONCRETE, CD_Object).show("no interface", through(A, I));
        world().type(A, CONCRETE, ACC_PUBLIC | ACC_NATIVE, CD_Object).show("native", virtual(A, A));
    }

    static void resolution() throws Exception {
        for (int member : new int[] {NONE, 0, ACC_PRIVATE, ACC_PROTECTED, ACC_PUBLIC | ACC_FINAL, ACC_PUBLIC | ACC_STATIC}) {
            var handle = MethodHandleDesc.ofMethod(Kind.STATIC, FAR, "m", NUMBER);
            var getter = MethodHandleDesc.ofField(Kind.GETTER, FAR, "f", CD_int);
            for (Consumer<CodeBuilder> use : Stream.<Consumer<CodeBuilder>>of(virtual(FAR, FAR), through(FAR, FAR),
                    code -> code.invokestatic(FAR, "m", NUMBER), code -> code.getstatic(FAR, "f", CD_int),
                    code -> make(code, FAR).getfield(FAR, "f", CD_int),
                    code -> make(code, FAR).iconst_1().putfield(FAR, "f", CD_int).iconst_0(),
                    code -> code.invokestatic(FAR, "m", NUMBER, true), code -> code.ldc(handle).iconst_0(),
                    code -> code.ldc(getter).iconst_0()).toList()) {
                world().type(FAR, CONCRETE, member, CD_Object).show("member " + member, use);
            }
        }
        world().face(I, CONCRETE).type(A, CONCRETE, NONE, CD_Object, I).show("interface as class", virtual(A, I));
        world().face(I, CONCRETE).show("static of an interface", code -> code.invokestatic(I, "m", NUMBER));
        world().face(I, ACC_PUBLIC | ACC_STATIC).type(A, CONCRETE, NONE, CD_Object, I).show("static", through(A, I));
        world().face(I, NONE).type(A, CONCRETE, NONE, CD_Object, I).show("absent", through(A, I));
        world().type(FAR, 0, CONCRETE, CD_Object).show("hidden class", virtual(FAR, FAR));
        world().type(A, ABSTRACT, CONCRETE, CD_Object).show("abstract class", virtual(A, A));
    }

    static void derivation() throws Exception {
        world().show("no class", virtual(A, A));
        world().type(B, CONCRETE, NONE, A).show("no superclass", virtual(B, B));
        world().type(A, CONCRETE, NONE, B).type(B, CONCRETE, NONE, A).show("circle", virtual(B, B));
        world().type(A, ACC_FINAL, NONE, CD_Object).type(B, CONCRETE, NONE, A).show("final class", virtual(B, B));
        world().type(A, CONCRETE, ACC_FINAL, CD_Object).type(B, CONCRETE, 0, A).show("final method", virtual(B, B));
        world().face(I, NONE).type(B, CONCRETE, NONE, I).show("extends an interface", virtual(B, B));
        world().type(A, CONCRETE, NONE, CD_Object).type(B, CONCRETE, NONE, CD_Object, A)
                .show("implements a class", virtual(B, B));
        world().type(FAR, 0, NONE, CD_Object).type(B, CONCRETE, NONE, FAR).show("hidden superclass", virtual(B, B));
    }

    static void withoutBytecode() throws Exception {
        World world = world().face(I, ABSTRACT).type(A, CONCRETE, NONE, CD_Object, I);
        Class<?> face = world.loadClass("I");
        Object receiver = world.loadClass("A").getConstructor().newInstance();
        Check.show(() -> MethodHandles.publicLookup().findVirtual(face, "m", MethodType.methodType(int.class))
                .invoke(receiver));
        System.out.println(
                Check.fails(InvocationTargetException.class, () -> face.getMethod("m").invoke(receiver)).getCause());
    }

    /** Each thread holds the lock on the name that the other needs next. */
    static void circleFromBothEnds() throws Exception {
        World files = world().type(A, CONCRETE, NONE, B).type(B, CONCRETE, NONE, A);
        CountDownLatch both = new CountDownLatch(2);
        class Parallel extends ClassLoader {
            static {
                registerAsParallelCapable();
            }

            @Override
            protected Class<?> findClass(String name) {
                both.countDown();
                while (both.getCount() > 0) {
                    Thread.yield();
                }
                return defineClass(name, files.files.get(name), 0, files.files.get(name).length);
            }
        }
        Parallel loader = new Parallel();
        Thread other = Thread.ofPlatform().start(() -> Check.fails(ClassCircularityError.class, () -> loader.loadClass("A")));
        Check.fails(ClassCircularityError.class, () -> loader.loadClass("B"));
        other.join();
    }

    public static void main(String[] args) throws Exception {
        selection();
        resolution();
        derivation();
        withoutBytecode();
        circleFromBothEnds();
    }
}
