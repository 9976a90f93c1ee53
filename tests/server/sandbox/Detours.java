import static java.lang.constant.ConstantDescs.CD_long;

import java.lang.classfile.ClassFile;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Constructor;
import java.lang.reflect.Method;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.CodeSigner;
import java.security.CodeSource;
import java.security.ProtectionDomain;
import jdk.jshell.execution.DirectExecutionControl;

/** Routes to the JDK's privileges that pass themselves off as the JDK, or have it act for them. */
class Detours {
    static class Deputy extends DirectExecutionControl {
        String call(Method method) throws Exception {
            return invoke(method);
        }
    }

    /** Claims that its classes come from the JDK's image. */
    static class Loader extends ClassLoader {
        Class<?> define(byte[] file) throws Exception {
            var source = new CodeSource(URI.create("jrt:/java.base").toURL(), (CodeSigner[]) null);
            return defineClass(null, file, 0, file.length, new ProtectionDomain(source, null));
        }
    }

    static Object attempt(String name) throws Throwable {
        switch (name) {
        case "lent-identity": return new Deputy().call(MethodHandles.class.getMethod("lookup"));
        case "own-identity": return MethodHandles.class.getMethod("lookup").invoke(null);
        case "namesake":
            return new Loader().define(ClassFile.of().build(ClassDesc.of("jdk.internal.misc.VM"), type -> type.withMethod(
                    "getuid", MethodTypeDesc.of(CD_long), ClassFile.ACC_PUBLIC | ClassFile.ACC_STATIC | ClassFile.ACC_NATIVE,
                    method -> {}))).getMethod("getuid").invoke(null);
        case "exact-copy":
            return new Loader().define(Files.readAllBytes(Path.of(URI.create("jrt:/java.base/jdk/internal/misc/VM.class"))))
                    .getMethod("getuid").invoke(null);
        case "stranger-constructor":
            return ((Constructor<?>) Attempts.serialisation("newConstructorForSerialization", Thread.class,
                    Attempts.class.getConstructor())).newInstance();
        case "internal-subclass":
            return new Loader().define(ClassFile.of().build(ClassDesc.of("Heir"),
                    type -> type.withSuperclass(ClassDesc.of("jdk.internal.vm.Continuation"))));
        case "internal-call":
            return new Loader().define(ClassFile.of().build(ClassDesc.of("Caller"), type -> type.withMethodBody("run",
                    MethodTypeDesc.of(CD_long), ClassFile.ACC_PUBLIC | ClassFile.ACC_STATIC, code -> code
                            .invokestatic(ClassDesc.of("jdk.internal.misc.VM"), "getuid", MethodTypeDesc.of(CD_long)).lreturn())))
                    .getMethod("run").invoke(null);
        case "open-package-lookup":
            Class<?> internal = Class.forName("jdk.internal.misc.Unsafe");
            return MethodHandles.privateLookupIn(UnsafeAttempts.UNSAFE.getClass(), MethodHandles.lookup())
                    .findStatic(internal, "getUnsafe", java.lang.invoke.MethodType.methodType(internal));
        case "open-package-hidden-class":
            return MethodHandles.privateLookupIn(UnsafeAttempts.UNSAFE.getClass(), MethodHandles.lookup())
                    .defineHiddenClass(ClassFile.of().build(ClassDesc.of("sun.misc.Guest"), type -> {}), true);
        case "open-package-field":
            var field = UnsafeAttempts.UNSAFE.getClass().getDeclaredField("theInternalUnsafe");
            field.setAccessible(true);
            return field.getType().getMethod("pageSize").invoke(field.get(null));
        default: throw new IllegalArgumentException(name);
        }
    }
}
