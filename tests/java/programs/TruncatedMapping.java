import static java.nio.file.StandardOpenOption.*;

import java.nio.*;
import java.nio.channels.FileChannel;
import java.nio.file.*;

/** Touching a mapping past the end of its file gives InternalError, from hot code too, and the VM goes on. */
public class TruncatedMapping {
    static long sum;

    static void repeat(Runnable access) {
        for (int i = Check.rounds(20_000); i > 0; i--) access.run();
    }

    public static void main(String[] args) throws Exception {
        try (FileChannel file = FileChannel.open(Path.of("mapped"), CREATE, READ, WRITE, DELETE_ON_CLOSE)) {
            MappedByteBuffer map = file.map(FileChannel.MapMode.READ_WRITE, 0, 8192);
            byte[] bytes = new byte[4096];
            Runnable[] accesses = {() -> sum += map.getInt(100), () -> map.putLong(5000, sum), () -> map.get(0, bytes),
                () -> map.put(4096, bytes)};
            for (Runnable access : accesses) repeat(access);
            file.truncate(0);
            // HotSpot throws the error late, at a safepoint.
            for (Runnable access : accesses)
                System.out.println(Check.fails(InternalError.class, () -> {
                    access.run();
                    Thread.sleep(1);
                }).getClass());
        }
    }
}
