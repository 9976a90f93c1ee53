import static java.nio.file.StandardOpenOption.APPEND;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.FileOutputStream;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.channels.AsynchronousFileChannel;
import java.nio.channels.FileChannel;
import java.nio.channels.FileChannel.MapMode;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.concurrent.ExecutionException;

/** Uses the disk in the way that its first argument names, as many times as the second says. */
public class Filler {
    static final byte[] BLOCK = new byte[1 << 16];
    static final Path FILE = Path.of("file");

    public static void main(String[] args) throws Throwable {
        Runaway.Step step = step(args[0]);
        int count = 0;
        try {
            for (; count < Integer.parseInt(args[1]); count++)
                Runaway.kept.add(step.take(count));
        } catch (IOException | ExecutionException refusal) {
            System.out.println("refused after " + count + ": " + refusal);
            throw refusal;
        }
        System.out.println("usable " + Files.getFileStore(Path.of(".")).getUsableSpace());
    }

    static Path named(int number) {
        return Path.of("name-" + number);
    }

    static ByteBuffer block() {
        return ByteBuffer.wrap(BLOCK);
    }

    static Runaway.Step step(String kind) throws IOException {
        FileChannel channel = FileChannel.open(FILE, CREATE, READ, WRITE);
        Path source = Files.write(Path.of("source"), BLOCK);
        return switch (kind) {
        case "stream" -> {
            FileOutputStream stream = new FileOutputStream(FILE.toFile());
            yield _ -> {
                stream.write(BLOCK);
                return null;
            };
        }
        case "append" -> _ -> Files.write(FILE, BLOCK, APPEND);
        case "channel" -> _ -> channel.write(block());
        case "gather" -> _ -> channel.write(new ByteBuffer[] {block().limit(100), block().position(100)});
        case "position" -> number -> channel.write(block(), (long) number * BLOCK.length);
        case "asynchronous" -> {
            AsynchronousFileChannel later = AsynchronousFileChannel.open(FILE, WRITE);
            yield number -> later.write(block(), (long) number * BLOCK.length).get();
        }
        case "mapping" -> number -> channel.map(MapMode.READ_WRITE, (long) number * BLOCK.length, BLOCK.length).put(BLOCK);
        case "length" -> number -> {
            try (RandomAccessFile file = new RandomAccessFile(FILE.toFile(), "rw")) {
                file.setLength((number + 1L) * BLOCK.length);
            }
            return null;
        };
        case "transfer" -> {
            FileChannel from = FileChannel.open(source);
            yield _ -> from.transferTo(0, BLOCK.length, channel);
        }
        case "copy" -> number -> Files.copy(source, named(number));
        case "temporary" -> _ -> Files.write(Files.createTempFile(null, null), BLOCK);
        case "deleted" -> number -> {
            FileChannel open = FileChannel.open(named(number), CREATE, WRITE);
            Files.delete(named(number));
            open.write(block());
            return open;
        };
        case "empty-files" -> number -> Files.createFile(named(number));
        case "folders" -> number -> Files.createDirectory(named(number));
        case "links" -> number -> Files.createSymbolicLink(named(number), FILE);
        /* The rest give back what they take. */
        case "rewrite" -> _ -> Files.write(FILE, BLOCK);
        case "truncate" -> _ -> channel.truncate(0).write(block());
        case "delete" -> number -> Files.deleteIfExists(Files.write(named(number), BLOCK));
        case "replace" -> number -> Files.move(Files.write(named(number), BLOCK), source, StandardCopyOption.ATOMIC_MOVE);
        default -> throw new IllegalArgumentException(kind);
        };
    }
}
