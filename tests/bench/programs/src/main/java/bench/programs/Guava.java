package bench.programs;

import bench.Program;
import bench.Samples;
import com.google.common.base.Splitter;
import com.google.common.collect.ImmutableListMultimap;
import com.google.common.collect.ImmutableMultiset;
import com.google.common.collect.Multisets;
import com.google.common.collect.Table;
import com.google.common.collect.TreeBasedTable;
import com.google.common.hash.Hashing;
import java.util.Comparator;
import java.util.List;
import java.util.function.Function;

/** Groups, counts and sorts with streams and Guava's collections. */
public class Guava implements Program {
    private final List<Samples.Order> orders = new Samples().orders(2000);

    @Override
    public long run() {
        ImmutableMultiset<String> words = orders.stream().flatMap(order -> Splitter.on(' ').splitToStream(order.note()))
                .collect(ImmutableMultiset.toImmutableMultiset());
        check(words.count("&") == orders.size(), "every note is counted");
        var byCustomer = orders.stream().filter(Samples.Order::paid)
                .sorted(Comparator.comparing(Samples.Order::customer).thenComparingLong(Samples.Order::id))
                .collect(ImmutableListMultimap.toImmutableListMultimap(Samples.Order::customer, Function.identity()));
        Table<String, String, Integer> bought = TreeBasedTable.create();
        byCustomer.forEach((customer, order) -> order.lines()
                .forEach(line -> bought.row(customer).merge(line.product(), line.quantity(), Integer::sum)));
        return Hashing.murmur3_128()
                .hashUnencodedChars(bought + " " + Multisets.copyHighestCountFirst(words).entrySet())
                .asLong();
    }
}
