package jdk.internal.misc;

import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.lang.ref.WeakReference;
import java.nio.Buffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import jdk.internal.access.JavaNioAccess;
import jdk.internal.access.SharedSecrets;
import jdk.internal.foreign.MemorySessionImpl;
import jdk.internal.misc.ScopedMemoryAccess.Scoped;
import jdk.internal.vm.annotation.ForceInline;
import sun.nio.ch.DirectBuffer;

/**
 * The native memory that Unsafe may reach: the app's own blocks, and the direct buffers whose address it has read.
 *
 * <p>Nothing is freed under an access. A buffer is kept reachable through it. A block, like a shared arena, is first
 * marked, and is freed only once every thread has been seen outside the Scoped methods that test the mark.
 */
final class VettedMemory {
    /** The referent is what keeps the memory: a buffer, an arena's session, or BLOCK. */
    static final class Region extends WeakReference<Object> {
        final long start, end;
        final boolean isWritable;
        volatile boolean isFreed;

        Region(Object owner, long start, long bytes, boolean isWritable) {
            super(owner, COLLECTED);
            this.start = start;
            this.end = start + bytes;
            this.isWritable = isWritable;
        }

        /** The owner, if these bytes may be used now. The VM looks for Scoped only near the top of a stack. */
        @ForceInline
        @Scoped
        Object hold(long address, long bytes, boolean writes) {
            if (address < start || address > end || bytes > end - address || (writes && !isWritable) || isFreed)
                return null;
            Object owner = get();
            return owner instanceof MemorySessionImpl session && !isOpen(session) ? null : owner;
        }
    }

    private static final Unsafe UNSAFE = Unsafe.getUnsafe();
    private static final JavaNioAccess NIO = SharedSecrets.getJavaNioAccess();
    private static final Object BLOCK = new Object();
    private static final int RECENT_COUNT = 256, MOST_WAITING_BLOCKS = 256, MOST_WAITING_BYTES = 1 << 20;

    /** A racy cache of REGIONS, by page. */
    private static final Region[] RECENT = new Region[RECENT_COUNT];
    private static final ReferenceQueue<Object> COLLECTED = new ReferenceQueue<>();
    /** The class's lock guards these three. */
    private static final TreeMap<Long, Region> REGIONS = new TreeMap<>();
    private static final List<Region> WAITING = new ArrayList<>();
    private static long waitingBytes;

    private VettedMemory() {}

    private static boolean isOpen(MemorySessionImpl session) {
        return session.isAccessibleBy(Thread.currentThread()) && session.isAlive();
    }

    @ForceInline
    private static int recentIndex(long address) {
        return (int) (address >>> 12) & (RECENT_COUNT - 1);
    }

    private static synchronized Region lookUp(long address) {
        Map.Entry<Long, Region> entry = REGIONS.floorEntry(address);
        return entry == null ? null : (RECENT[recentIndex(address)] = entry.getValue());
    }

    @ForceInline
    private static Object tryToHold(long address, long bytes, boolean writes) {
        Region region = RECENT[recentIndex(address)];
        Object owner = region == null ? null : region.hold(address, bytes, writes);
        return owner != null || (region = lookUp(address)) == null ? owner : region.hold(address, bytes, writes);
    }

    /** For a Scoped method, which must keep the result reachable until its access is done. */
    @ForceInline
    static Object hold(long address, long bytes, boolean writes) {
        Object owner = tryToHold(address, bytes, writes);
        if (owner == null)
            throw refusal();
        return owner;
    }

    private static SecurityException refusal() {
        return Internals.refusal("Unsafe access outside the app's own native memory");
    }

    @ForceInline
    private static Region find(long address, long bytes, boolean writes) {
        Region region = RECENT[recentIndex(address)];
        return region != null && region.hold(address, bytes, writes) != null ? region : lookUp(address);
    }

    /** Both regions are found before either is tested, as a thread that waits for the lock may seem to be outside. */
    @Scoped
    static void copy(long from, long to, long bytes) {
        Region source = find(from, bytes, false), target = find(to, bytes, true);
        Object read = source == null ? null : source.hold(from, bytes, false);
        Object written = target == null ? null : target.hold(to, bytes, true);
        if (read == null || written == null)
            throw refusal();
        UNSAFE.copyMemory(from, to, bytes);
        Reference.reachabilityFence(read);
        Reference.reachabilityFence(written);
    }

    /** What was listed inside the new region is either stale or covered by it. */
    private static synchronized void add(Region region) {
        for (Region dead; (dead = (Region) COLLECTED.poll()) != null;)
            REGIONS.remove(dead.start, dead);
        REGIONS.subMap(region.start, region.end).clear();
        REGIONS.put(region.start, region);
    }

    /** Only memory that a cleaner or an arena frees is listed: the JDK frees its other buffers as it likes. */
    static void admit(Buffer buffer) {
        if (!buffer.isDirect() || tryToHold(NIO.getBufferAddress(buffer), buffer.capacity(), !buffer.isReadOnly()) != null)
            return;
        MemorySegment segment = NIO.bufferSegment(buffer);
        Buffer root = buffer;
        while (root instanceof DirectBuffer view && view.attachment() instanceof Buffer viewed)
            root = viewed;
        if (segment != null)
            add(new Region(segment.scope(), segment.address(), segment.byteSize(), !segment.isReadOnly()));
        else if (root instanceof DirectBuffer direct && direct.cleaner() != null)
            add(new Region(root, NIO.getBufferAddress(root), root.capacity(), !root.isReadOnly()));
    }

    static long allocate(long bytes) {
        long address;
        try {
            address = UNSAFE.allocateMemory(bytes);
        } catch (OutOfMemoryError full) {
            freeWaiting();
            address = UNSAFE.allocateMemory(bytes);
        }
        if (address != 0)
            add(new Region(BLOCK, address, bytes, true));
        return address;
    }

    private static Region blockAt(long address) {
        Region block = REGIONS.get(address);
        if (block == null || !block.refersTo(BLOCK))
            throw Internals.refusal("freeing what Unsafe.allocateMemory did not give");
        return block;
    }

    static synchronized long sizeOf(long address) {
        return blockAt(address).end - address;
    }

    static void free(long address) {
        if (address != 0 && retire(address))
            freeWaiting();
    }

    /** Returns whether enough blocks are waiting. */
    private static synchronized boolean retire(long address) {
        Region block = blockAt(address);
        REGIONS.remove(address);
        block.isFreed = true;
        WAITING.add(block);
        waitingBytes += block.end - block.start;
        return waitingBytes >= MOST_WAITING_BYTES || WAITING.size() >= MOST_WAITING_BLOCKS;
    }

    private static synchronized Region[] takeWaiting() {
        Region[] blocks = WAITING.toArray(new Region[0]);
        WAITING.clear();
        waitingBytes = 0;
        return blocks;
    }

    /** Not under the lock, for which a thread in a Scoped method may be waiting. */
    private static void freeWaiting() {
        Region[] blocks = takeWaiting();
        ScopedMemoryAccess.getScopedMemoryAccess().closeScope0(null, null);
        for (Region block : blocks)
            UNSAFE.freeMemory(block.start);
    }
}
