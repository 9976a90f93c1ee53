package bench.programs;

import bench.Program;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.atomic.LongAdder;
import java.util.stream.IntStream;

/** Tasks on the common pool share a bounded Caffeine cache, a concurrent map and a counter. */
public class Concurrency implements Program {
    private static final int TASKS = 32;
    private static final int STEPS = 1000;

    @Override
    public long run() {
        LoadingCache<Integer, String> cache = Caffeine.newBuilder().maximumSize(1000).build(Integer::toHexString);
        Map<String, Integer> counts = new ConcurrentSkipListMap<>();
        LongAdder steps = new LongAdder();
        List<CompletableFuture<Void>> tasks = IntStream.range(0, TASKS)
                .mapToObj(task -> CompletableFuture.runAsync(() -> {
            for (int i = 0; i < STEPS; i++) {
                counts.merge(cache.get((i * i + task * (i & 7)) % 1500), 1, Integer::sum);
                steps.increment();
            }
        })).toList();
        tasks.forEach(CompletableFuture::join);
        check(steps.sum() == TASKS * STEPS, "no step is lost");
        return counts.toString().hashCode();
    }
}
