import static java.lang.classfile.ClassFile.ACC_PUBLIC;
import static java.lang.classfile.ClassFile.ACC_STATIC;
import static java.lang.constant.ConstantDescs.*;

import java.lang.classfile.ClassFile;
import java.lang.classfile.ClassFile.StackMapsOption;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.Label;
import java.lang.classfile.Opcode;
import java.lang.classfile.TypeKind;
import java.lang.classfile.instruction.DiscontinuedInstruction.JsrInstruction;
import java.lang.classfile.instruction.DiscontinuedInstruction.RetInstruction;
import java.lang.classfile.instruction.SwitchCase;
import java.lang.constant.ClassDesc;
import java.lang.constant.DynamicConstantDesc;
import java.lang.constant.MethodHandleDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.InvocationTargetException;
import java.util.List;
import java.util.function.Consumer;

/** Bytecodes and constants that javac does not emit. */
// skip: stress-gc
public class RareBytecodes {
    static int bootstraps;

    public static long constant(MethodHandles.Lookup lookup, String name, Class<?> type) {
        bootstraps++;
        if (name.equals("broken")) {
            throw new IllegalStateException(name);
        }
        return 1L << 40;
    }

    static Object run(int version, ClassDesc result, Consumer<CodeBuilder> code) throws Throwable {
        var maps = version < 50 ? StackMapsOption.DROP_STACK_MAPS : StackMapsOption.GENERATE_STACK_MAPS;
        byte[] file = ClassFile.of(maps).build(ClassDesc.of("Made"), type -> type.withVersion(version, 0)
                .withField("flag", CD_boolean, ACC_STATIC)
                .withMethodBody("run", MethodTypeDesc.of(result), ACC_PUBLIC | ACC_STATIC, code));
        var method = new Check.Loader().define(file).getMethod("run");
        try {
            Object first = method.invoke(null);
            for (int i = Check.rounds(3000); i > 0; i--) {
                Check.equal(first, method.invoke(null));
            }
            return first;
        } catch (InvocationTargetException e) {
            throw e.getCause();
        }
    }

    /** As a coroutine does: a switch resumes two nested loops at one of three places, each of which adds a digit. */
    static void resumeLoops(CodeBuilder code) {
        Label next = code.newLabel(), outer = code.newLabel(), inner = code.newLabel();
        Label inInner = code.newLabel(), afterInner = code.newLabel();
        code.lconst_0().lstore(0).iconst_0().istore(2).labelBinding(next).iconst_2().istore(3).iconst_1().istore(4);
        code.iload(2).tableswitch(outer, List.of(SwitchCase.of(1, inInner), SwitchCase.of(2, afterInner)));
        code.labelBinding(outer).iconst_2().istore(4);
        addDigit(code.labelBinding(inner), 1);
        addDigit(code.labelBinding(inInner), 2).iinc(4, -1).iload(4).ifgt(inner);
        addDigit(code.labelBinding(afterInner), 3).iinc(3, -1).iload(3).ifgt(outer);
        code.iinc(2, 1).iload(2).iconst_3().if_icmplt(next).lload(0).lreturn();
    }

    static CodeBuilder addDigit(CodeBuilder code, long digit) {
        return code.lload(0).loadConstant(4L).lmul().loadConstant(digit).ladd().lstore(0);
    }

    /** Pushes the digits 1 to 4, shuffles them, and reads the stack from its top as a number. */
    static Object shuffle(int added, Consumer<CodeBuilder> shuffle) throws Throwable {
        return run(69, CD_int, code -> {
            shuffle.accept(code.iconst_1().iconst_2().iconst_3().iconst_4());
            for (int i = 1; i < 4 + added; i++) {
                code.bipush(10).imul().iadd();
            }
            code.ireturn();
        });
    }

    static Consumer<CodeBuilder> subroutine(Opcode call, int slot) {
        return code -> {
            Label body = code.newLabel();
            code.iconst_1().istore(0).ldc("kept").astore(1);
            code.with(JsrInstruction.of(call, body)).with(JsrInstruction.of(call, body));
            code.aload(1).invokevirtual(CD_String, "length", MethodTypeDesc.of(CD_int)).iload(0).iadd().ireturn();
            code.labelBinding(body).astore(slot).iconst_5().newarray(TypeKind.INT).pop().iinc(0, 10);
            code.with(RetInstruction.of(slot));
        };
    }

    static Object nextConstant;

    public static Object next(MethodHandles.Lookup lookup, String name, Class<?> type) {
        return nextConstant;
    }

    /** The same bytes get another constant in each class, and keep it when compiled. */
    static void hotConstants(ClassDesc type, Object... values) throws ReflectiveOperationException {
        var bootstrap = ofConstantBootstrap(ClassDesc.of("RareBytecodes"), "next", CD_Object);
        for (Object value : values) {
            var get = new Check.Loader().define("Made", made -> made.withFlags(ACC_PUBLIC).withMethodBody("get",
                    MethodTypeDesc.of(type), ACC_PUBLIC | ACC_STATIC,
                    code -> code.ldc(DynamicConstantDesc.ofNamed(bootstrap, "next", type)).return_(TypeKind.from(type))))
                    .getMethod("get");
            nextConstant = value;
            for (int i = Check.rounds(30_000); i > 0; i--) {
                Check.equal(value, get.invoke(null));
                nextConstant = "stale";
            }
        }
    }

    public static void main(String[] args) throws Throwable {
        Check.equal(Long.parseLong("1212312123" + "2312123" + "312123", 4), run(69, CD_long, RareBytecodes::resumeLoops));
        Check.equal(3421, shuffle(0, code -> code.nop().swap()));
        Check.equal(43421, shuffle(1, CodeBuilder::dup_x1));
        Check.equal(43241, shuffle(1, CodeBuilder::dup_x2));
        Check.equal(434321, shuffle(2, CodeBuilder::dup2));
        Check.equal(432431, shuffle(2, CodeBuilder::dup2_x1));
        Check.equal(432143, shuffle(2, CodeBuilder::dup2_x2));
        Check.equal(21, shuffle(-2, CodeBuilder::pop2));
        Check.equal(25, run(49, CD_int, subroutine(Opcode.JSR, 2)));
        Check.equal(25, run(45, CD_int, subroutine(Opcode.JSR_W, 300)));
        Check.equal(1007.5, run(69, CD_double, code -> code.bipush(7).istore(300).iinc(300, 1000).ldc(0.5).dstore(400)
                .iload(300).i2d().dload(400).dadd().dreturn()));
        Check.equal(2, run(69, CD_int, code -> {
            Label forward = code.newLabel(), back = code.newLabel();
            code.branch(Opcode.GOTO_W, forward).labelBinding(back).iconst_2().ireturn();
            code.labelBinding(forward).branch(Opcode.GOTO_W, back);
        }));

        Check.equal(false, run(69, CD_boolean, code -> code.iconst_2().ireturn()));
        Check.equal(0, run(69, CD_int, code -> code.iconst_2().putstatic(ClassDesc.of("Made"), "flag", CD_boolean)
                .getstatic(ClassDesc.of("Made"), "flag", CD_boolean).ireturn()));
        Check.equal(1, run(69, CD_int, code -> code.iconst_1().newarray(TypeKind.BOOLEAN).dup().iconst_0().iconst_3()
                .bastore().iconst_0().baload().ireturn()));
        Check.equal(-1, run(69, CD_int, code -> code.ldc(Float.NaN).fconst_0().fcmpl().ireturn()));
        Check.equal(1, run(69, CD_int, code -> code.dconst_0().ldc(Double.NaN).dcmpg().ireturn()));

        Check.equal("()int", run(69, CD_Object, code -> code.ldc(MethodTypeDesc.of(CD_int)).areturn()).toString());
        var limit = MethodHandleDesc.ofField(java.lang.constant.DirectMethodHandleDesc.Kind.STATIC_GETTER, CD_Integer,
                "MAX_VALUE", CD_int);
        Check.equal(Integer.MAX_VALUE, run(69, CD_int, code -> code.ldc(limit)
                .invokevirtual(CD_MethodHandle, "invokeExact", MethodTypeDesc.of(CD_int)).ireturn()));
        var bootstrap = ofConstantBootstrap(ClassDesc.of("RareBytecodes"), "constant", CD_long);
        Check.equal(1L << 40, run(69, CD_long,
                code -> code.ldc(DynamicConstantDesc.ofNamed(bootstrap, "good", CD_long)).lreturn()));
        Check.equal(1, bootstraps);
        hotConstants(CD_Object, "text", null, String.class, List.of(1));
        hotConstants(CD_long, 1L << 40, -1L);
        hotConstants(CD_float, 1.5f, 0f);
        hotConstants(CD_boolean, true, false);
        hotConstants(CD_byte, (byte) -3);
        Check.fails(BootstrapMethodError.class, () -> run(69, CD_long,
                code -> code.ldc(DynamicConstantDesc.ofNamed(bootstrap, "broken", CD_long)).lreturn()));

        Check.fails(IllegalMonitorStateException.class,
                () -> run(69, CD_int, code -> code.ldc("lock").monitorexit().iconst_0().ireturn()));
        Check.fails(VerifyError.class, () -> run(69, CD_Object, code -> code.iconst_1().areturn()));
        Check.fails(VerifyError.class, () -> run(49, CD_Object, code -> code.iconst_1().areturn()));
        Check.fails(VerifyError.class, () -> run(69, CD_String, code -> code.ldc(CD_String).areturn()));
        Check.fails(VerifyError.class, () -> run(69, CD_Object, code -> code.new_(CD_Object).areturn()));
        Check.fails(UnsupportedClassVersionError.class, () -> run(70, CD_int, code -> code.iconst_0().ireturn()));
    }
}
