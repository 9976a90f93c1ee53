package bench.programs;

import bench.Program;
import java.io.ByteArrayOutputStream;
import java.io.OutputStream;
import java.net.URI;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import javax.tools.FileObject;
import javax.tools.ForwardingJavaFileManager;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileManager;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.ToolProvider;

/** Compiles generic, lambda-heavy sources in memory. */
public class Javac implements Program {
    private static final String SOURCE = """
        import java.util.*;
        import java.util.stream.*;
        class NAME<T extends Comparable<T>> {
            sealed interface Tree<T> {}
            record Leaf<T>(T value) implements Tree<T> {}
            record Fork<T>(Tree<T> left, Tree<T> right) implements Tree<T> {}
            Stream<T> leaves(Tree<T> tree) {
                return switch (tree) {
                    case Leaf<T>(T value) -> Stream.of(value);
                    case Fork<T> fork -> Stream.concat(leaves(fork.left()), leaves(fork.right()));
                };
            }
            Map<Integer, List<String>> group(Tree<T> tree) {
                return leaves(tree).sorted().map(value -> "<" + value + ">")
                        .collect(Collectors.groupingBy(String::length, TreeMap::new, Collectors.toList()));
            }
            static long sum(int[][] rows) {
                long total = 0;
                try (Scanner in = new Scanner("1 2")) {
                    for (int[] row : rows) for (int cell : row) total += cell > 0 ? cell : in.nextInt();
                } catch (IllegalStateException | NoSuchElementException e) { return -1; }
                return total;
            }
        }
        """;

    private final JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
    private final List<JavaFileObject> sources = new ArrayList<>();
    private final ByteArrayOutputStream classes = new ByteArrayOutputStream();
    private final JavaFileManager files = new ForwardingJavaFileManager<>(compiler.getStandardFileManager(null, null,
            null)) {
        @Override
        public JavaFileObject getJavaFileForOutput(Location where, String name, JavaFileObject.Kind kind,
                FileObject by) {
            return new SimpleJavaFileObject(URI.create("memory:/" + name), kind) {
                @Override
                public OutputStream openOutputStream() {
                    return classes;
                }
            };
        }
    };

    public Javac() {
        for (int i = 0; i < 6; i++) {
            String text = SOURCE.replace("NAME", "Unit" + i);
            sources.add(new SimpleJavaFileObject(URI.create("memory:/Unit" + i + ".java"), JavaFileObject.Kind.SOURCE) {
                @Override
                public CharSequence getCharContent(boolean lenient) {
                    return text;
                }
            });
        }
    }

    @Override
    public long run() {
        classes.reset();
        List<String> options = List.of("-proc:none", "-cp", "", "--limit-modules", "java.base");
        check(compiler.getTask(null, files, null, options, null, sources).call(), "the sources compile");
        return Arrays.hashCode(classes.toByteArray());
    }
}
