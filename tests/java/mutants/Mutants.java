import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.zip.ZipFile;

/** Defines and links each class file of a ZIP, in a loader of its own, and prints the verdict. No code of theirs runs. */
public class Mutants extends ClassLoader {
    static final Map<String, byte[]> ORIGINALS = new HashMap<>();
    static Path library;
    final String name;
    final byte[] bytes;

    Mutants(String name, byte[] bytes) {
        super(getPlatformClassLoader());
        this.name = name;
        this.bytes = bytes;
    }

    static byte[] read(String name) {
        try {
            return Files.readAllBytes(library.resolve(name.replace('.', '/') + ".class"));
        } catch (IOException | IllegalArgumentException absent) {
            return null;
        }
    }

    @Override
    protected Class<?> loadClass(String wanted, boolean resolves) throws ClassNotFoundException {
        byte[] file = wanted.equals(name) ? bytes : ORIGINALS.computeIfAbsent(wanted, Mutants::read);
        Class<?> type = findLoadedClass(wanted);
        return type != null ? type : file == null ? super.loadClass(wanted, resolves) : defineClass(wanted, file, 0, file.length);
    }

    String verdict() throws ClassNotFoundException {
        try {
            loadClass(name).getDeclaredConstructors(); // links it
            return "accepted";
        } catch (LinkageError | SecurityException refusal) {
            return refusal.getClass().getSimpleName() + " " + String.valueOf(refusal.getMessage()).replaceAll("[^!-~]+", " ");
        }
    }

    /** The JAR of the originals, and the ZIP of their mutants, which are named NUMBER/CLASS. */
    public static void main(String[] args) throws Exception {
        library = FileSystems.newFileSystem(Path.of(args[0])).getPath("/");
        try (var mutants = new ZipFile(args[1]); var out = new PrintWriter(System.out)) {
            for (var entry : mutants.stream().toList()) {
                String name = entry.getName().split("/", 2)[1].replace('/', '.');
                out.println(new Mutants(name, mutants.getInputStream(entry).readAllBytes()).verdict());
            }
        }
    }
}
