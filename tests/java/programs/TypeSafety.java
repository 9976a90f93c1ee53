import static java.lang.classfile.ClassFile.ACC_PUBLIC;
import static java.lang.classfile.ClassFile.ACC_STATIC;
import static java.lang.constant.ConstantDescs.*;

import java.lang.classfile.ClassFile;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.TypeKind;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.function.Consumer;
import java.util.function.Function;

/**
 * Verified code can put any object where an interface is declared, and any int where a narrower type is. Compiled code
 * must not trust such declarations: each case is made hot on honest values, and then given one that is not.
 */
// options: -Djdk.reflect.useNativeAccessorOnly=true
// skip: stress-gc
public class TypeSafety {
    public interface Shape {
        long size();
    }

    public static final class Square implements Shape {
        public long side = 3;

        public long size() {
            return side;
        }
    }

    public static Shape shape;
    public static Shape[] shapes;
    public static byte small;
    public static char letter;
    public static boolean flag;
    static final int[] BY_BYTE = new int[256], BY_CHAR = new int[65536], BY_FLAG = new int[2];
    static final ClassDesc SELF = ClassDesc.of("TypeSafety"), MADE = ClassDesc.of("Made");
    static final ClassDesc SHAPE = SELF.nested("Shape");

    public static Object call(Shape given) { return given.size(); }
    public static Object cast(Shape given) { return ((Square) given).side; }
    public static Object test(Shape given) { return given instanceof Square square ? square.side : -1; }
    public static Object store(Shape given) { return new Shape[] {given}.length; }
    public static Object callField() { return shape.size(); }
    public static Object callElement() { return shapes[0].size(); }
    public static Object byByte(byte given) { return BY_BYTE[given + 128]; }
    public static Object byChar(char given) { return BY_CHAR[given]; }
    public static Object byFields() { return BY_BYTE[small + 128] + BY_CHAR[letter]; }
    public static Object byFlag(int given) { return BY_FLAG[given]; }

    /** `body` has the argument on its stack. `narrow` returns an int as a `narrowed`. */
    @SuppressWarnings("unchecked")
    static void tries(Object honest, Object crooked, ClassDesc narrowed, Consumer<CodeBuilder> body) throws Exception {
        Class<?> type = new Check.Loader().define(ClassFile.of().build(MADE, made -> made
                .withInterfaceSymbols(Function.class.describeConstable().orElseThrow())
                .withMethodBody(INIT_NAME, MTD_void, ACC_PUBLIC,
                        code -> code.aload(0).invokespecial(CD_Object, INIT_NAME, MTD_void).return_())
                .withMethodBody("narrow", MethodTypeDesc.of(narrowed, CD_int), ACC_STATIC, code -> code.iload(0).ireturn())
                .withMethodBody("apply", MethodTypeDesc.of(CD_Object, CD_Object), ACC_PUBLIC, code -> {
                    body.accept(code.aload(1));
                    code.areturn();
                })));
        var function = (Function<Object, Object>) type.getConstructor().newInstance();
        for (int i = Check.rounds(300_000); i > 0; i--) {
            function.apply(honest);
        }
        try {
            System.out.println(function.apply(crooked));
        } catch (IncompatibleClassChangeError | RuntimeException refusal) {
            System.out.println(refusal.getClass());
        }
    }

    static CodeBuilder own(CodeBuilder code, String name, ClassDesc... parameters) {
        return code.invokestatic(SELF, name, MethodTypeDesc.of(CD_Object, parameters));
    }

    static void interfaces() throws Exception {
        for (String name : new String[] {"call", "cast", "test", "store"}) {
            tries(new Square(), "text", CD_int, code -> own(code, name, SHAPE));
        }
        tries(new Square(), "text", CD_int, code -> own(code.putstatic(SELF, "shape", SHAPE), "callField"));
        tries(new Square[] {new Square()}, new String[] {"text"}, CD_int, code -> own(
                code.checkcast(CD_Object.arrayType()).putstatic(SELF, "shapes", SHAPE.arrayType()), "callElement"));
        tries(new Square(), "text", CD_int, code -> code.putstatic(SELF, "shape", SHAPE).getstatic(SELF, "shape", SHAPE)
                .checkcast(SHAPE));
    }

    static void triesNumber(ClassDesc narrowed, Consumer<CodeBuilder> body) throws Exception {
        tries(1, 0x1234567, narrowed, code -> body.accept(
                code.checkcast(CD_Integer).invokevirtual(CD_Integer, "intValue", MethodTypeDesc.of(CD_int))));
    }

    static void narrowNumbers() throws Exception {
        triesNumber(CD_int, code -> own(code, "byByte", CD_byte));
        triesNumber(CD_int, code -> own(code, "byChar", CD_char));
        triesNumber(CD_int, code -> own(code.dup().putstatic(SELF, "small", CD_byte).putstatic(SELF, "letter", CD_char), "byFields"));
        triesNumber(CD_int, code -> own(code.putstatic(SELF, "flag", CD_boolean).getstatic(SELF, "flag", CD_boolean), "byFlag", CD_int));
        triesNumber(CD_int, code -> own(code.istore(1).iconst_1().newarray(TypeKind.BOOLEAN).dup().iconst_0().iload(1).bastore()
                .iconst_0().baload(), "byFlag", CD_int));
        triesNumber(CD_byte, code -> own(code.invokestatic(MADE, "narrow", MethodTypeDesc.of(CD_byte, CD_int)), "byByte", CD_byte));
        triesNumber(CD_char, code -> own(code.invokestatic(MADE, "narrow", MethodTypeDesc.of(CD_char, CD_int)), "byChar", CD_char));
        triesNumber(CD_boolean, code -> own(code.invokestatic(MADE, "narrow", MethodTypeDesc.of(CD_boolean, CD_int)), "byFlag", CD_int));
    }

    /** The option above makes the VM itself check the arguments of a reflective call. */
    static void reflection() throws Exception {
        Method call = TypeSafety.class.getMethod("call", Shape.class), byByte = TypeSafety.class.getMethod("byByte", byte.class);
        Check.fails(IllegalArgumentException.class, () -> call.invoke(null, "text"));
        Check.fails(IllegalArgumentException.class, () -> call.invoke(null));
        Check.fails(IllegalArgumentException.class, () -> byByte.invoke(null, 1000));
        Check.fails(IllegalArgumentException.class, () -> byByte.invoke(null, (Object) null));
        Check.fails(IllegalArgumentException.class, () -> Square.class.getMethod("size").invoke("text"));
        Check.fails(IllegalArgumentException.class, () -> Shape.class.getMethod("size").invoke("text"));
        Check.fails(IllegalArgumentException.class, () -> String.class.getConstructor(char[].class).newInstance(new byte[1]));
        Check.fails(InvocationTargetException.class, () -> call.invoke(null, (Object) null));
    }

    public static void main(String[] args) throws Exception {
        interfaces();
        narrowNumbers();
        reflection();
    }
}
