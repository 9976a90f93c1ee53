import java.lang.foreign.Arena;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/** Fills 64 MB outside the heap, and frees all but a few scattered blocks of it. */
public class Returner {
    public static void main(String[] args) {
        List<Arena> arenas = new ArrayList<>();
        for (int i = 0; i < 2048; i++) {
            arenas.add(Arena.ofConfined());
            arenas.getLast().allocate(32 << 10).fill((byte) 1);
        }
        for (int i = 0; i < arenas.size(); i++)
            if (i % 64 != 63)
                arenas.get(i).close();
        System.out.println("returned");
        for (;;)
            LockSupport.park();
    }
}
