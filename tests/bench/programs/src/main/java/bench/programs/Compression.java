package bench.programs;

import bench.Program;
import bench.Samples;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import org.apache.commons.compress.compressors.bzip2.BZip2CompressorInputStream;
import org.apache.commons.compress.compressors.bzip2.BZip2CompressorOutputStream;
import org.tukaani.xz.LZMA2Options;
import org.tukaani.xz.XZInputStream;
import org.tukaani.xz.XZOutputStream;

/** Compresses and expands text with bzip2 and XZ, both in plain Java. */
public class Compression implements Program {
    private final byte[] text = new Samples().words(8000).getBytes(StandardCharsets.UTF_8);

    @Override
    public long run() throws IOException {
        var bzip2 = new ByteArrayOutputStream();
        var xz = new ByteArrayOutputStream();
        try (var first = new BZip2CompressorOutputStream(bzip2, 1);
                var second = new XZOutputStream(xz, new LZMA2Options(0))) {
            first.write(text);
            second.write(text);
        }
        try (var first = new BZip2CompressorInputStream(new ByteArrayInputStream(bzip2.toByteArray()));
                var second = new XZInputStream(new ByteArrayInputStream(xz.toByteArray()))) {
            check(Arrays.equals(text, first.readAllBytes()), "bzip2 gives the text back");
            check(Arrays.equals(text, second.readAllBytes()), "XZ gives the text back");
        }
        return Arrays.hashCode(bzip2.toByteArray()) * 31L + Arrays.hashCode(xz.toByteArray());
    }
}
