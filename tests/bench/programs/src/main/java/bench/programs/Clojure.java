package bench.programs;

import bench.Program;
import bench.Samples;
import clojure.lang.IFn;

/** Lazy sequences, persistent maps, transducers and boxed arithmetic in Clojure. */
public class Clojure implements Program {
    private static final String SOURCE = """
        (require 'clojure.string)
        (fn [text]
          (let [words (clojure.string/split text #" ")
                common (take 50 (sort-by (juxt (comp - val) key) (frequencies words)))
                lengths (into (sorted-map) (map (fn [[size all]] [size (count all)])) (group-by count words))
                pairs (reduce (fn [seen [a b]] (update-in seen [a (count b)] (fnil inc 0))) {} (partition 2 1 words))
                steps (fn [n] (loop [n n k 0] (cond (= n 1) k (even? n) (recur (quot n 2) (inc k))
                                                    :else (recur (inc (* 3 n)) (inc k)))))]
            [(reduce + (vals lengths)) (hash [common lengths pairs (transduce (map steps) + (range 1 1000))])]))
        """;

    private final String text = new Samples().words(4000);
    private final IFn work = (IFn) clojure.java.api.Clojure.var("clojure.core", "load-string").invoke(SOURCE);

    @Override
    public long run() {
        java.util.List<?> result = (java.util.List<?>) work.invoke(text);
        check(((Number) result.get(0)).intValue() == 4000, "every word is counted");
        return ((Number) result.get(1)).longValue();
    }
}
