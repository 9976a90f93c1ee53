// options: -XX:+UseSerialGC
// skip: stress-gc
import java.lang.management.*;
import java.util.*;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.ReentrantLock;
import javax.management.*;

/** The platform MXBeans, directly and through the MBean server; and a flight recorder event that nobody records. */
public class Management {
    static class Tick extends jdk.jfr.Event {
        int number;
    }

    static Thread daemon(String name, Runnable body) {
        Thread thread = new Thread(body, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    static void meet(CountDownLatch latch) {
        latch.countDown();
        while (latch.getCount() > 0) Thread.yield();
    }

    static void deadlock() throws Exception {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        System.out.println(threads.findDeadlockedThreads());
        Object monitor = new Object();
        ReentrantLock lock = new ReentrantLock();
        CountDownLatch both = new CountDownLatch(2);
        Thread first = daemon("first", () -> { synchronized (monitor) { meet(both); lock.lock(); } });
        Thread second = daemon("second", () -> { lock.lock(); meet(both); synchronized (monitor) { lock.unlock(); } });
        long[] stuck;
        while ((stuck = threads.findDeadlockedThreads()) == null || first.getState() != Thread.State.WAITING
            || second.getState() != Thread.State.BLOCKED) Thread.sleep(1);
        Arrays.sort(stuck);
        System.out.println(threads.findMonitorDeadlockedThreads());
        for (ThreadInfo info : threads.getThreadInfo(stuck, true, true))
            System.out.println(List.of(info.getThreadName(), info.getThreadState(), info.getLockOwnerName(),
                info.getLockInfo().getClassName(), info.getLockedMonitors().length,
                info.getLockedSynchronizers().length, info.getBlockedCount() + info.getWaitedCount() > 0));
        System.out.println(threads.getThreadInfo(Long.MAX_VALUE) + " " + threads.getThreadCpuTime(Long.MAX_VALUE));
        System.out.println(threads.getCurrentThreadCpuTime() > 0 && threads.getPeakThreadCount() >= 3);
    }

    static void contention() throws Exception {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        threads.setThreadContentionMonitoringEnabled(true);
        Thread.sleep(30);
        System.out.println(threads.getThreadInfo(Thread.currentThread().threadId()).getWaitedTime() >= 20);
        threads.setThreadContentionMonitoringEnabled(false);
        System.out.println(threads.getThreadInfo(Thread.currentThread().threadId()).getWaitedTime());
    }

    static void memory() {
        long before = ManagementFactory.getGarbageCollectorMXBeans().getLast().getCollectionCount();
        System.gc();
        System.out.println(ManagementFactory.getGarbageCollectorMXBeans().getLast().getCollectionCount() > before);
        for (GarbageCollectorMXBean collector : ManagementFactory.getGarbageCollectorMXBeans())
            System.out.println(collector.getName() + Arrays.toString(collector.getMemoryPoolNames()));
        TreeSet<String> pools = new TreeSet<>();
        for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans())
            if (pool.getType() == MemoryType.HEAP && pool.getPeakUsage().getUsed() >= 0 && pool.getUsage() != null)
                pools.add(pool.getName() + " " + pool.getMemoryManagerNames().length);
        System.out.println(pools);
        MemoryUsage heap = ManagementFactory.getMemoryMXBean().getHeapMemoryUsage();
        System.out.println(heap.getUsed() > 0 && heap.getMax() >= heap.getCommitted());
    }

    static void notifications() throws Exception {
        var heard = new java.util.concurrent.LinkedBlockingQueue<Notification>();
        var full = (com.sun.management.GarbageCollectorMXBean) ManagementFactory.getGarbageCollectorMXBeans().getLast();
        ((NotificationEmitter) full).addNotificationListener((notification, _) -> heard.add(notification), null, null);
        System.gc();
        var info = com.sun.management.GarbageCollectionNotificationInfo.from(
            (javax.management.openmbean.CompositeData) heard.take().getUserData());
        System.out.println(List.of(info.getGcName(), info.getGcAction(), info.getGcCause(),
            info.getGcInfo().getId() == full.getLastGcInfo().getId(),
            info.getGcInfo().getMemoryUsageBeforeGc().get("Eden Space").getUsed() > 0,
            info.getGcInfo().getMemoryUsageAfterGc().get("Tenured Gen").getUsed() > 0));
        if (System.getProperty("java.vm.name").contains("Sunda"))
            Check.that((Long) full.getLastGcInfo().get("TotalGcCpuTime") > 0);

        var crossed = new java.util.concurrent.LinkedBlockingQueue<Notification>();
        ((NotificationEmitter) ManagementFactory.getMemoryMXBean())
            .addNotificationListener((notification, _) -> crossed.add(notification), null, null);
        for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans())
            if (pool.getName().equals("Tenured Gen")) pool.setCollectionUsageThreshold(1);
        System.gc();
        System.out.println(crossed.take().getType());
    }

    static void allocation() {
        var threads = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
        long before = threads.getCurrentThreadAllocatedBytes();
        byte[][] kept = new byte[1000][];
        for (int i = 0; i < kept.length; i++) kept[i] = new byte[10_000];
        long after = threads.getCurrentThreadAllocatedBytes();
        System.out.println((after - before) / 1_000_000 + " " + (threads.getTotalThreadAllocatedBytes() >= after));
    }

    static void server() throws Exception {
        MBeanServer server = ManagementFactory.getPlatformMBeanServer();
        for (String type : List.of("Runtime", "Memory", "ClassLoading", "OperatingSystem", "Threading", "Compilation")) {
            ObjectName name = new ObjectName("java.lang:type=" + type);
            for (MBeanAttributeInfo attribute : server.getMBeanInfo(name).getAttributes()) {
                try {
                    server.getAttribute(name, attribute.getName());
                } catch (RuntimeMBeanException e) {
                    if (!(e.getCause() instanceof UnsupportedOperationException)) throw e;
                }
            }
        }
        System.out.println(ManagementFactory.getRuntimeMXBean().getPid() == ProcessHandle.current().pid());
        System.out.println(ManagementFactory.getClassLoadingMXBean().getLoadedClassCount() > 400);
        var diagnostic = ManagementFactory.getPlatformMXBean(com.sun.management.HotSpotDiagnosticMXBean.class);
        System.out.println(diagnostic.getVMOption("ObjectAlignmentInBytes").getValue());
    }

    public static void main(String[] args) throws Exception {
        deadlock();
        contention();
        memory();
        notifications();
        allocation();
        server();
        Tick tick = new Tick();
        tick.begin();
        tick.commit();
        System.out.println(tick.isEnabled());
    }
}
