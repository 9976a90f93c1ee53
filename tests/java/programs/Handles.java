import static java.lang.invoke.MethodType.methodType;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;
import java.lang.invoke.VarHandle;
import java.lang.invoke.WrongMethodTypeException;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;

/** Method handles of every kind, their combinators, call sites and var handles. */
// skip: stress-gc
public class Handles {
    static final MethodHandles.Lookup LOOKUP = MethodHandles.lookup();
    static final MutableCallSite SITE = new MutableCallSite(MethodHandles.constant(int.class, 1));
    static final MethodHandle CALL_SITE = SITE.dynamicInvoker();
    static double total;
    byte small;
    long large;
    Object reference;

    static double mix(int a, long b, float c, double d, String e) {
        return a + b + c + d + e.length();
    }

    @Override
    public String toString() {
        return "handles";
    }

    static void methodHandles() throws Throwable {
        MethodHandle mix = LOOKUP.findStatic(Handles.class, "mix",
                methodType(double.class, int.class, long.class, float.class, double.class, String.class));
        MethodHandle create = LOOKUP.findConstructor(ArrayList.class, methodType(void.class));
        MethodHandle size = LOOKUP.findVirtual(List.class, "size", methodType(int.class));
        MethodHandle text = LOOKUP.findVirtual(Object.class, "toString", methodType(String.class));
        MethodHandle bound = MethodHandles.insertArguments(mix, 1, 2L, 3f, 4.0);
        MethodHandle parse = LOOKUP.findStatic(Integer.class, "parseInt", methodType(int.class, String.class));
        MethodHandle safe = MethodHandles.catchException(parse, NumberFormatException.class,
                MethodHandles.dropArguments(MethodHandles.constant(int.class, -1), 0, Exception.class));
        for (int i = Check.rounds(20000); i > 0; i--) {
            Check.that((double) mix.invokeExact(i, 2L, 3f, 4.0, "five") == i + 13);
            Check.that((double) bound.invokeExact(i, "") == i + 9);
            Check.equal(0, size.invoke(create.invoke()));
            Check.equal("handles", text.invoke(new Handles()));
            Check.that((int) CALL_SITE.invokeExact() == 1);
        }
        SITE.setTarget(MethodHandles.constant(int.class, 2));
        Check.equal(2, (int) CALL_SITE.invokeExact());
        Check.equal(11.0, mix.invokeWithArguments(1, 2, 3, 4, "x"));
        Check.equal(List.of(12, -1), List.of(safe.invoke("12"), safe.invoke("x")));
        Check.equal(17.0, MethodHandles.filterArguments(bound, 0, parse).invoke("7", "x"));
        var special = LOOKUP.findSpecial(Object.class, "toString", methodType(String.class), Handles.class);
        Check.that(((String) special.invoke(new Handles())).startsWith("Handles@"));
        LOOKUP.findStaticSetter(Handles.class, "total", double.class).invoke(3);
        Check.equal(3.0, total);
        Check.equal(Handles.class, ((MethodHandles.Lookup) LOOKUP.findStatic(MethodHandles.class, "lookup",
                methodType(MethodHandles.Lookup.class)).invoke()).lookupClass());
        System.out.println(LOOKUP.revealDirect(size));
        Check.failsAlike(WrongMethodTypeException.class, () -> size.invokeExact("list"));
        Check.fails(NullPointerException.class, () -> size.invoke(null));
        Check.fails(NoSuchMethodException.class, () -> LOOKUP.findStatic(Handles.class, "no", methodType(int.class)));
        Check.fails(NoSuchFieldException.class, () -> LOOKUP.findGetter(Handles.class, "small", int.class));
        Check.fails(IllegalAccessException.class, () -> LOOKUP.findGetter(String.class, "hash", int.class));
    }

    static void varHandles() throws Throwable {
        VarHandle small = LOOKUP.findVarHandle(Handles.class, "small", byte.class);
        VarHandle large = LOOKUP.findVarHandle(Handles.class, "large", long.class);
        VarHandle reference = LOOKUP.findVarHandle(Handles.class, "reference", Object.class);
        VarHandle sum = LOOKUP.findStaticVarHandle(Handles.class, "total", double.class);
        VarHandle element = MethodHandles.arrayElementVarHandle(String[].class);
        VarHandle view = MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.BIG_ENDIAN);
        Handles target = new Handles();
        String[] strings = {"a"};
        byte[] bytes = new byte[7];
        for (int i = Check.rounds(20000); i > 0; i--) {
            small.getAndAdd(target, (byte) 3);
            large.getAndBitwiseXor(target, (long) i << 30);
            sum.getAndAdd(0.5);
            Object before = target.reference, after = new int[] {i};
            Check.that(reference.compareAndSet(target, before, after) && !reference.compareAndSet(target, before, ""));
            Check.that(reference.getAcquire(target) == after);
            view.set(bytes, 3, i);
            Check.that(bytes[6] == (byte) i);
        }
        System.out.println(target.small + " " + target.large + " " + total);
        Check.equal("a", element.getAndSet(strings, 0, "b"));
        Check.fails(ArrayIndexOutOfBoundsException.class, () -> element.getVolatile(strings, 1));
        Check.fails(ClassCastException.class, () -> element.set(strings, 0, (Object) 1));
        Check.fails(UnsupportedOperationException.class, () -> reference.getAndAdd(target, ""));
        try {
            VarHandle.class.getMethod("get", Object[].class).invoke(reference, (Object) new Object[] {target});
        } catch (java.lang.reflect.InvocationTargetException e) {
            System.out.println(e.getCause().getClass());
        }
    }

    public static void main(String[] args) throws Throwable {
        methodHandles();
        varHandles();
    }
}
