import java.lang.classfile.ClassFile;
import java.lang.constant.ClassDesc;
import java.lang.constant.ConstantDescs;
import java.lang.constant.MethodTypeDesc;
import java.lang.reflect.Method;

/** Does little itself, but keeps the part of the VM busy that its argument names. */
public class Burden {
    public static void main(String[] args) throws Exception {
        if (args[0].equals("collector"))
            collector();
        for (int number = 0;; number++) {
            Method method = new Runaway.Loader().define(longMethod(number)).getMethod("run", int.class);
            for (int call = 0; call < 3000; call++)
                method.invoke(null, call);
        }
    }

    static void collector() {
        Object[] live = new Object[1 << 20];
        for (int i = 0;; i++) {
            live[i * 7919 & live.length - 1] = new long[4];
            if (i % live.length == 0)
                System.gc();
        }
    }

    static byte[] longMethod(int seed) {
        MethodTypeDesc type = MethodTypeDesc.of(ConstantDescs.CD_int, ConstantDescs.CD_int);
        int flags = ClassFile.ACC_PUBLIC | ClassFile.ACC_STATIC;
        return ClassFile.of().build(ClassDesc.of("Long"), made -> made.withMethodBody("run", type, flags, code -> {
            for (int i = 0; i < 300; i++)
                code.iload(0).loadConstant(seed + i).imul().iload(0).iconst_3().ishr().ixor().istore(0);
            code.iload(0).ireturn();
        }));
    }
}
