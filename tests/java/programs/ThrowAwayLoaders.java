import static java.lang.classfile.ClassFile.ACC_PUBLIC;
import static java.lang.classfile.ClassFile.ACC_STATIC;
import static java.lang.constant.ConstantDescs.CD_int;

import java.lang.classfile.ClassFile;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

/** Dead loaders' classes, shapes and code are freed, whether their classes are all alike or all different. */
// options: -Xmx64m
public class ThrowAwayLoaders {
    static long residentKib() throws Exception {
        return Long.parseLong(Files.readString(Path.of("/proc/self/statm")).split(" ")[1]) * 4;
    }

    static final int MARK = 0x41424344;
    static final byte[] MODEL = ClassFile.of().build(ClassDesc.of("Made"), type -> type.withFlags(ACC_PUBLIC)
            .withMethodBody("get", MethodTypeDesc.of(CD_int), ACC_PUBLIC | ACC_STATIC,
                    code -> code.ldc("text").pop().loadConstant(MARK).ireturn()));
    static final int MARK_AT = new String(MODEL, StandardCharsets.ISO_8859_1).indexOf("ABCD");

    static void useLoaders(int from, int to) throws Exception {
        for (int i = from; i < to; i++) {
            int value = i % 2 == 0 ? i : -1;
            Class<?> made = new Check.Loader().define(ByteBuffer.wrap(MODEL.clone()).putInt(MARK_AT, value).array());
            var get = made.getMethod("get");
            for (int calls = i % 1000 == 0 ? 2000 : 1; calls > 0; calls--) {
                Check.equal(value, get.invoke(null));
            }
        }
    }

    public static void main(String[] args) throws Exception {
        int count = Check.rounds(100_000);
        useLoaders(0, count / 2);
        long early = residentKib();
        useLoaders(count / 2, count);
        long growth = residentKib() - early;
        if (System.getProperty("java.vm.name").contains("Sunda") && growth > 24 << 10) {
            throw new AssertionError("grew by " + growth + " KiB");
        }
        var classes = ManagementFactory.getClassLoadingMXBean();
        Check.collectUntil(() -> classes.getUnloadedClassCount() >= count - 1);
    }
}
