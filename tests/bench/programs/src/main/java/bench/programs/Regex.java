package bench.programs;

import bench.Program;
import bench.Samples;
import java.util.regex.Pattern;

/** Rewrites text with two engines, the JDK's backtracking one and RE2/J's automaton, which must agree. */
public class Regex implements Program {
    private static final String[] PATTERNS =
            {"\\b(su|ka)[a-z]+ing\\b", "(\\w+) (?:da|te) \\w+", "(?i)([AEIOU]{2,})[^ ]*"};

    private final String text = new Samples().words(5000);

    @Override
    public long run() {
        long digest = 0;
        for (String pattern : PATTERNS) {
            String result = Pattern.compile(pattern).matcher(text).replaceAll("<$1>");
            check(result.equals(com.google.re2j.Pattern.compile(pattern).matcher(text).replaceAll("<$1>")), pattern);
            digest = digest * 31 + result.hashCode();
        }
        return digest;
    }
}
