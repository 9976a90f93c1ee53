package bench.programs;

import bench.Program;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.MethodNode;
import org.objectweb.asm.tree.analysis.Analyzer;
import org.objectweb.asm.tree.analysis.AnalyzerException;
import org.objectweb.asm.tree.analysis.SourceInterpreter;

/** Reading, analysing and writing class files with ASM. */
public class Bytecode implements Program {
    private final List<byte[]> files = new ArrayList<>();

    public Bytecode() throws IOException {
        for (String name : List.of("java/util/HashMap", "java/util/regex/Pattern", "java/math/BigDecimal")) {
            try (InputStream file = Object.class.getResourceAsStream("/" + name + ".class")) {
                files.add(file.readAllBytes());
            }
        }
    }

    @Override
    public long run() throws AnalyzerException {
        long digest = 0;
        for (byte[] file : files) {
            ClassNode tree = new ClassNode();
            new ClassReader(file).accept(tree, ClassReader.EXPAND_FRAMES);
            for (MethodNode method : tree.methods) {
                digest += new Analyzer<>(new SourceInterpreter()).analyze(tree.name, method).length;
            }
            ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
            tree.accept(writer);
            byte[] written = writer.toByteArray();
            check(new ClassReader(written).getClassName().equals(tree.name), "the class can be read again");
            digest = digest * 31 + Arrays.hashCode(written);
        }
        return digest;
    }
}
