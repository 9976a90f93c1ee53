import java.util.Comparator;
import java.util.List;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.stream.Collectors;

/** The invokedynamic sites that javac emits: lambdas, concatenation and the methods of records. */
public class Lambdas {
    record Item(String name, long price, double weight) {}

    static Supplier<String> capture(byte a, long b, double c, Object d) {
        return () -> a + "\u0001" + b + 'c' + c + d + null + 1.5f + true + "€";
    }

    public static void main(String[] args) {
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
