import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import java.lang.reflect.InaccessibleObjectException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.IntBinaryOperator;

/** What classes say about themselves; reflective calls, proxies and serialisation. */
// skip: stress-gc
public class Reflection {
    @Retention(RetentionPolicy.RUNTIME)
    @interface Tag {
        long[] value() default {1, 2};
    }

    @Retention(RetentionPolicy.RUNTIME)
    @Target(ElementType.TYPE_USE)
    @interface Typed {
        String value();
    }

    sealed interface Node permits Pair, Kind {}

    record Pair(@Tag int left, List<@Typed("é") String> right) implements Node, Serializable {}

    enum Kind implements Node { PLAIN, SPECIAL {} }

    @Tag(7)
    protected static class Sample<T extends Comparable<T>> {
        private static final long CONSTANT = 5;
        @Tag volatile Map<String, ? super T> map;
        transient byte small;

        private Sample(@Tag(3) int small) throws IllegalStateException {
            this.small = (byte) small;
        }

        synchronized <U> double add(long a, float b, char... rest) {
            return small + a + b + rest.length;
        }
    }

    static void print(Object... values) {
        System.out.println(Arrays.deepToString(values));
    }

    public static void main(String[] args) throws Exception {
        class Local {}
        Class<?>[] types = {int.class, void.class, int[][].class, Sample[].class, Sample.class, Tag.class, Node.class,
            Pair.class, Kind.class, Kind.SPECIAL.getClass(), Local.class, new Object() {}.getClass(), Map.Entry.class};
        for (Class<?> type : types) {
            print(type.toGenericString(), type.getSimpleName(), type.getCanonicalName(), type.getModifiers(),
                    type.getSuperclass(), type.getInterfaces(), type.getDeclaringClass(), type.getEnclosingMethod(),
                    type.getNestHost(), type.getPermittedSubclasses(), type.getRecordComponents(), type.accessFlags(),
                    type.getDeclaredFields(), type.getDeclaredConstructors(), type.getDeclaredClasses());
        }
        Method add = Sample.class.getDeclaredMethod("add", long.class, float.class, char[].class);
        var constructor = Sample.class.getDeclaredConstructor(int.class);
        var map = Sample.class.getDeclaredField("map");
        print(add.toGenericString(), add.getParameters(), constructor.getParameterAnnotations(), map.getGenericType(),
                map.getAnnotations(), Sample.class.getAnnotations(), Tag.class.getMethod("value").getDefaultValue(),
                Pair.class.getRecordComponents()[1].getAnnotatedType(),
                        Pair.class.getDeclaredConstructors()[0].getParameters());

        Object sample = constructor.newInstance((short) 3);
        for (int i = Check.rounds(5000); i > 0; i--) {
            Check.equal(i + 5.5, add.invoke(sample, i, 1.5f, new char[1]));
        }
        Check.failsAlike(IllegalArgumentException.class, () -> add.invoke(sample, 1));
        Check.fails(IllegalArgumentException.class, () -> add.invoke("", 1, 1, null));
        Check.fails(InvocationTargetException.class, () -> add.invoke(sample, 1, 1, null));
        Sample.class.getDeclaredField("small").setByte(sample, (byte) -4);
        Check.equal(-4L, Sample.class.getDeclaredField("small").getLong(sample));
        Check.equal(5L, Sample.class.getDeclaredField("CONSTANT").get(null));
        Check.fails(IllegalAccessException.class, () -> Sample.class.getDeclaredField("CONSTANT").set(null, 1L));
        Check.fails(InaccessibleObjectException.class,
                () -> String.class.getDeclaredField("value").setAccessible(true));

        var proxy = (IntBinaryOperator) Proxy.newProxyInstance(Reflection.class.getClassLoader(),
                new Class<?>[] {IntBinaryOperator.class}, (self, method, values) -> (int) values[0] * (int) values[1]);
        Check.equal(42, proxy.applyAsInt(6, 7));

        Object value =
                new java.util.ArrayList<>(List.of(new Pair(1, List.of("a")), Kind.SPECIAL, new java.util.Date(5)));
        var bytes = new ByteArrayOutputStream();
        try (var out = new ObjectOutputStream(bytes)) {
            out.writeObject(value);
        }
        print(Arrays.hashCode(bytes.toByteArray()));
        Check.equal(value, new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject());
    }
}
