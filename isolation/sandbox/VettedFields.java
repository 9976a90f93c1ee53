package jdk.internal.misc;

import java.lang.ref.WeakReference;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import jdk.internal.vm.annotation.DontInline;
import jdk.internal.vm.annotation.ForceInline;

/** The fields of one class that Unsafe may reach: those whose offsets the app has asked for. */
final class VettedFields {
    /** A field as instances of exactly `owner` have it. `bytes` is 0 for a reference. */
    record Entry(Class<?> owner, long offset, Class<?> type, int bytes, boolean isWritable) {}

    private static final int RECENT_COUNT = 512;
    /** A racy cache of instance fields, which is quicker than OF_CLASS. It keeps no class alive. */
    @SuppressWarnings("unchecked")
    private static final WeakReference<Entry>[] RECENT = (WeakReference<Entry>[]) new WeakReference<?>[RECENT_COUNT];

    private static final Unsafe UNSAFE = Unsafe.getUnsafe();
    private static final Entry[] NONE = {};

    /** Both by offset. A table is replaced, never changed. The first also gathers inherited fields as they are used. */
    private volatile Entry[] ofInstances = NONE, statics = NONE;

    private static final ClassValue<VettedFields> OF_CLASS = new ClassValue<>() {
        @Override
        protected VettedFields computeValue(Class<?> type) {
            return new VettedFields();
        }
    };

    /** The JDK's references stay hidden, and its numbers unchanged, but for a hash that some counters stir. */
    static long admit(Field field, long offset) {
        Class<?> holder = field.getDeclaringClass(), type = field.getType();
        boolean isOfJdk = Internals.isOfJdk(holder), isStatic = Modifier.isStatic(field.getModifiers());
        // Libraries test for this offset, and do without the field. Any access at it is refused.
        if (isOfJdk && !type.isPrimitive())
            return Unsafe.INVALID_FIELD_OFFSET;
        // The compiler takes a static final for a constant.
        boolean isWritable = isOfJdk ? holder == Thread.class && field.getName().equals("threadLocalRandomProbe")
                : !(isStatic && Modifier.isFinal(field.getModifiers()));
        int bytes = type.isPrimitive() ? UNSAFE.arrayIndexScale(type.arrayType()) : 0;
        OF_CLASS.get(holder).add(isStatic, new Entry(holder, offset, type, bytes, isWritable));
        return offset;
    }

    private synchronized void add(boolean isStatic, Entry entry) {
        int offset = (int) entry.offset;
        Entry[] old = isStatic ? statics : ofInstances;
        if (at(old, offset) != null)
            return;
        Entry[] table = Arrays.copyOf(old, Math.max(old.length, offset + 1));
        table[offset] = entry;
        if (isStatic)
            statics = table;
        else
            ofInstances = table;
    }

    private static Entry at(Entry[] table, long offset) {
        return offset >= 0 && offset < table.length ? table[(int) offset] : null;
    }

    /** Null if there is none. A class stands for its statics. */
    @ForceInline
    static Entry find(Object base, long offset) {
        int index = (base.getClass().hashCode() + (int) offset) & (RECENT_COUNT - 1);
        WeakReference<Entry> recent = RECENT[index];
        Entry entry = recent == null ? null : recent.get();
        return entry != null && entry.owner == base.getClass() && entry.offset == offset ? entry : lookUp(base, offset, index);
    }

    /** A place in the cache that is in use stays so, or two fields could take it in turns, and make garbage. */
    @DontInline
    private static Entry lookUp(Object base, long offset, int index) {
        if (base instanceof Class<?> holder)
            return at(OF_CLASS.get(holder).statics, offset);
        Entry entry = at(OF_CLASS.get(base.getClass()).ofInstances, offset);
        WeakReference<Entry> recent = RECENT[index];
        if (entry != null && (recent == null || recent.refersTo(null)))
            RECENT[index] = new WeakReference<>(entry);
        return entry != null ? entry : inherit(base.getClass(), offset);
    }

    private static Entry inherit(Class<?> type, long offset) {
        for (Class<?> above = type.getSuperclass(); above != null; above = above.getSuperclass()) {
            Entry entry = at(OF_CLASS.get(above).ofInstances, offset);
            if (entry != null) {
                OF_CLASS.get(type).add(false, new Entry(type, offset, entry.type, entry.bytes, entry.isWritable));
                return entry;
            }
        }
        return null;
    }
}
