import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.stream.IntStream;

/** Pools, futures, virtual threads and scoped values. */
// skip: stress-gc
public class Executors {
    static final ScopedValue<String> USER = ScopedValue.newInstance();

    public static void main(String[] args) throws Exception {
        var counts = new ConcurrentHashMap<Integer, Integer>();
        IntStream.range(0, 50000).parallel().forEach(i -> counts.merge(i % 100, 1, Integer::sum));
        Check.that(counts.size() == 100 && counts.values().stream().allMatch(count -> count == 500));
        Check.equal(42, CompletableFuture.supplyAsync(() -> 6)
                .thenCombine(CompletableFuture.supplyAsync(() -> 7), (a, b) -> a * b).get());

        List<Future<String>> answers = new ArrayList<>();
        try (var pool = java.util.concurrent.Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = 0; i < 100; i++) {
                answers.add(pool.submit(() -> ScopedValue.where(USER, "ada").call(() -> {
                    synchronized (counts) {
                        Thread.yield();
                    }
                    Thread.sleep(1);
                    return USER.get() + Thread.currentThread().isVirtual();
                })));
            }
        }
        for (Future<String> answer : answers) {
            Check.equal("adatrue", answer.get());
        }
        Check.that(!USER.isBound());
    }
}
