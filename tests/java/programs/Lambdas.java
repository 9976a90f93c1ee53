import java.io.Serializable;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.TreeMap;
import java.util.function.*;
import java.util.stream.Collectors;

/** The invokedynamic sites that javac emits: lambdas, concatenation and the methods of records. */
public class Lambdas {
    record Item(String name, long price, double weight) {}

    static Supplier<String> capture(byte a, long b, double c, Object d) {
        return () -> a + "\u0001" + b + 'c' + c + d + null + 1.5f + true + "€";
    }

    record Empty() {}

    record Every(boolean z, byte b, char c, short s, int i, long j, float f, double d, char[] text, Loud loud) {}

    /** Shows the order in which it is used. */
    record Loud(String name) {
        @Override
        public String toString() {
            System.out.println("describing " + name);
            return name.isEmpty() ? null : name;
        }
    }

    interface Greeter {
        String WORD = announce();

        String name();

        private String secret() {
            return WORD;
        }

        default Supplier<String> both() {
            Supplier<String> own = this::secret;
            return () -> own.get() + name();
        }
    }

    interface Accidental extends Runnable, Serializable {}

    static class Heir extends ArrayList<String> {
        private static final long serialVersionUID = 1;

        BiConsumer<Integer, Integer> cutter() {
            return this::removeRange;
        }

        IntSupplier sizer() {
            return super::size;
        }
    }

    static String announce() {
        System.out.println("an interface with defaults is initialised with its lambda");
        return "hello ";
    }

    static <T> T same(T value) {
        return value;
    }

    static String show(double value) {
        return "" + value;
    }

    @SuppressWarnings({"unchecked", "rawtypes"})
    static void conversions() {
        Check.show(() -> ((ToLongFunction<String>) String::length).applyAsLong("four"));
        Check.show(() -> ((ToDoubleFunction<Character>) Character::charValue).applyAsDouble('a'));
        Check.show(() -> ((ToDoubleFunction<Float>) Float::floatValue).applyAsDouble(0.1f));
        Check.show(() -> ((LongFunction<String>) Lambdas::show).apply(Long.MAX_VALUE));
        Check.show(() -> ((Function<Byte, String>) Lambdas::show).apply((byte) -3));
        Check.show(() -> ((Function<Character, String>) Lambdas::show).apply('\uffff'));
        Check.show(() -> ((IntFunction<Object>) Lambdas::same).apply(7).getClass());
        Check.show(() -> ((IntUnaryOperator) Lambdas::same).applyAsInt(7));
        Check.show(() -> ((Function<Double, Comparable<Double>>) Math::sqrt).apply(4.0));
        Check.show(() -> ((Predicate<Boolean>) Boolean::booleanValue).test(true));
        Check.show(() -> ((BinaryOperator<Long>) Long::sum).apply(1L << 40, 2L));
        Check.show(() -> ((Function<List<?>, Object>) List::getClass).apply(new ArrayList<>()));
        Check.show(() -> ((UnaryOperator<int[]>) int[]::clone).apply(new int[2]).length);
        Check.show(() -> ((Function<String, StringBuilder>) StringBuilder::new).apply("made"));
        Check.show(() -> ((BiFunction<String, String, List<String>>) Arrays::asList).apply("a", "b"));
        ((LongConsumer) Math::abs).accept(1);
        Check.failsAlike(ClassCastException.class, () -> ((Function) (Function<String, ?>) String::trim).apply(1));
        Check.failsAlike(NullPointerException.class, () -> ((Function<String, ?>) String::trim).apply(null));
        Check.failsAlike(NullPointerException.class, () -> ((Function<Integer, ?>) Lambdas::show).apply(null));
    }

    static void targets() throws Throwable {
        Check.show(() -> ((Greeter) () -> "world").both().get());
        Heir heir = new Heir();
        heir.addAll(List.of("a", "b", "c"));
        heir.cutter().accept(0, 1);
        Check.equal(2, heir.sizer().getAsInt());
        Check.show(() -> ((Supplier<MethodHandles.Lookup>) MethodHandles::lookup).get().lookupClass().getNestHost());
        Check.equal(1, ((Function<MethodHandle, Integer>) handle -> handle.type().parameterCount())
                .apply(MethodHandles.identity(int.class)));
        Supplier<Runnable> site = () -> () -> {};
        Check.that(site.get() == site.get());
        for (Object lambda : List.of(site, capture((byte) 1, 2, 3, heir), (Accidental) () -> {})) {
            Class<?> type = lambda.getClass();
            Check.that(type.isHidden() && type.isSynthetic() && type.getNestHost() == Lambdas.class);
            Check.that(type.getProtectionDomain() == Lambdas.class.getProtectionDomain());
            for (Object[] members : List.<Object[]>of(type.getDeclaredFields(), type.getDeclaredConstructors(),
                    type.getDeclaredMethods())) {
                System.out.println(Arrays.stream(members).map(member -> member.toString().replaceAll("/0x\\w+", ""))
                        .sorted().toList());
            }
        }
    }

    static void concatenation(boolean z, byte b, char c, short s, int i, long j, float f, double d, String text) {
        System.out.println("" + z + b + c + s + i + j + f + d + text);
        System.out.println(text + "é\0ÿ" + i + "\u0100" + c + "😀");
        System.out.println("é" + text + "\0ÿ");
        Check.that(text == null || "" + text != text);
    }

    static void records() {
        char[] text = {'a'};
        Every first = new Every(true, (byte) -1, 'c', (short) -2, 3, 1L << 40, Float.NaN, -0.0, text, new Loud("x"));
        Every twin = new Every(true, (byte) -1, 'c', (short) -2, 3, 1L << 40, Float.NaN, -0.0, text, new Loud("x"));
        Every other = new Every(true, (byte) -1, 'c', (short) -2, 3, 1L << 41, Float.NaN, -0.0, text, new Loud("x"));
        Check.that(first.equals(twin) && first.hashCode() == twin.hashCode() && !first.equals(other));
        Check.that(!first.equals(null) && !first.equals(text) && new Empty().equals(new Empty()));
        Every plain = new Every(true, (byte) -1, '€', (short) -2, 3, -1L << 40, 0.1f, 1e300, null, new Loud(""));
        System.out.println(plain.hashCode() + plain.toString() + new Empty() + new Empty().hashCode());
        Check.that(first.toString().contains("text=[C@"));
    }

    public static void main(String[] args) throws Throwable {
        conversions();
        targets();
        concatenation(true, (byte) -128, 'x', (short) -9, Integer.MIN_VALUE, Long.MIN_VALUE, 1e10f, 0.1, "ascii");
        concatenation(false, (byte) 0, '€', (short) 0, 0, 0, -0f, Double.NaN, null);
        concatenation(false, (byte) 1, 'é', (short) 1, 10, 10, 1, 1, "€uro");
        records();
        int length = 0;
        for (int i = Check.rounds(20000); i > 0; i--) {
            length += capture((byte) i, i, 0.5, args.length).get().length();
        }
        System.out.println(length + capture((byte) -1, Long.MIN_VALUE, Double.NaN, null).get());
        IntFunction<int[]> create = int[]::new;
        Check.equal(3, create.apply(3).length);
        Function<String, Integer> size = String::length;
        Check.equal(8, size.andThen(n -> n * 2).apply("four"));
        var items = List.of(new Item("b", 2, 0.5), new Item("a", 2, -0.0), new Item("c", 1, 3));
        Check.equal(new Item("b", 2, 0.5), items.get(0));
        Check.that(!new Item("a", 2, 0.0).equals(items.get(1)));
        System.out.println(items.hashCode() + " " + items.stream().sorted(Comparator.comparing(Item::name))
                .collect(Collectors.groupingBy(Item::price, TreeMap::new, Collectors.toList())));
    }
}
