import com.sun.management.HotSpotDiagnosticMXBean;
import com.sun.net.httpserver.HttpServer;
import java.awt.image.BufferedImage;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.lang.classfile.ClassFile;
import java.lang.constant.ClassDesc;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandleProxies;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.management.ManagementFactory;
import java.lang.module.ModuleFinder;
import java.lang.reflect.Constructor;
import java.lang.reflect.Proxy;
import java.net.DatagramPacket;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.nio.file.StandardWatchEventKinds;
import java.nio.file.attribute.BasicFileAttributeView;
import java.nio.file.attribute.FileTime;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.function.Supplier;
import javax.imageio.ImageIO;
import javax.management.ObjectName;

/** Tries what a request's path names, on what its query names, and answers with the result or the exception. */
@SuppressWarnings("restricted")
public class Attempts {
    static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();
    static ModuleLayer.Controller layer;

    public static void main(String[] args) throws Exception {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        HttpServer server = HttpServer.create(new InetSocketAddress(Integer.parseInt(System.getenv("PORT"))), 0);
        server.createContext("/", exchange -> {
            String answer;
            try {
                answer = "done: " + attempt(exchange.getRequestURI().getPath().substring(1), exchange.getRequestURI().getQuery());
            } catch (Throwable thrown) {
                answer = "thrown";
                for (Throwable cause = thrown; cause != null; cause = cause.getCause())
                    answer += ": " + cause;
            }
            try (exchange) {
                exchange.sendResponseHeaders(200, 0);
                exchange.getResponseBody().write(answer.getBytes());
            }
        });
        server.start();
    }

    static Object attempt(String name, String argument) throws Throwable {
        String[] words = name.split("/");
        return switch (words[0]) {
            case "file" -> onFile(words[1], Path.of(argument));
            case "net" -> onNetwork(words[1], argument);
            case "unsafe" -> UnsafeAttempts.attempt(words[1]);
            case "detour" -> Detours.attempt(words[1]);
            default -> onRuntime(name, argument);
        };
    }

    static Path fresh() throws Exception {
        return Files.createTempDirectory("attempt").resolve("new");
    }

    static Object onFile(String name, Path path) throws Exception {
        File file = path.toFile();
        FileTime time = FileTime.fromMillis(1000);
        switch (name) {
        case "read": return Files.readString(path);
        case "stream": try (var in = new FileInputStream(file)) { return in.read(); }
        case "write": return Files.writeString(path, "changed");
        case "empty": new FileOutputStream(file).close(); return true;
        case "create": return Files.createFile(path.resolveSibling("made"));
        case "mkdir": return Files.createDirectory(path.resolveSibling("folder"));
        case "list": try (var entries = Files.list(path.getParent())) { return entries.count(); }
        case "size": return Files.size(path);
        case "chmod": return Files.setPosixFilePermissions(path, PosixFilePermissions.fromString("rwxrwxrwx"));
        case "chown": return Files.setAttribute(path, "unix:uid", Files.getAttribute(Path.of("."), "unix:uid"));
        case "touch": return Files.setLastModifiedTime(path, time);
        case "touch-link":
            Files.getFileAttributeView(path, BasicFileAttributeView.class, LinkOption.NOFOLLOW_LINKS).setTimes(time, time, null);
            return true;
        case "attribute": return Files.setAttribute(path, "user:note", new byte[1]);
        case "watch":
            try (var watcher = FileSystems.getDefault().newWatchService()) {
                return path.getParent().register(watcher, StandardWatchEventKinds.ENTRY_CREATE).isValid();
            }
        case "store": return Files.getFileStore(path).getTotalSpace() > 0;
        case "link": return Files.createLink(fresh(), path);
        case "move": return Files.move(Files.move(path, fresh(), StandardCopyOption.ATOMIC_MOVE), path);
        case "delete": Files.delete(path); return true;
        case "symlink": return Files.createSymbolicLink(fresh(), path);
        case "readlink": return Files.readSymbolicLink(path);
        case "real-path": return path.toRealPath();
        case "canonical": return file.getCanonicalPath();
        case "copy-device": return Files.copy(Path.of("/dev/null"), path);
        case "folders": return Files.createDirectories(path);
        case "set-id": return Files.setAttribute(path, "unix:mode", 04755);
        case "quiet": return List.of(file.exists(), file.length() > 0, file.setExecutable(true), file.setLastModified(1000));
        case "truncate-mapped":
            try (var channel = FileChannel.open(path, StandardOpenOption.CREATE, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
                ByteBuffer mapped = channel.map(FileChannel.MapMode.READ_WRITE, 0, 1 << 16);
                channel.truncate(0);
                return mapped.get(1 << 15);
            }
        default: throw new IllegalArgumentException(name);
        }
    }

    static Object onNetwork(String name, String argument) throws Exception {
        if (name.equals("unix"))
            try (var channel = SocketChannel.open(UnixDomainSocketAddress.of(argument))) { return channel.isConnected(); }
        if (name.equals("own-unix"))
            try (var listener = ServerSocketChannel.open(StandardProtocolFamily.UNIX)) {
                listener.bind(UnixDomainSocketAddress.of(argument));
                return onNetwork("unix", argument);
            }
        InetSocketAddress address = new InetSocketAddress(InetAddress.getByName("localhost"), Integer.parseInt(argument));
        switch (name) {
        case "tcp": try (var socket = new Socket(LOOPBACK, address.getPort())) { return socket.isConnected(); }
        case "channel": try (var channel = SocketChannel.open(address)) { return channel.isConnected(); }
        case "udp": try (var socket = new DatagramSocket()) { socket.send(new DatagramPacket(new byte[1], 1, address)); return true; }
        case "udp-connect": try (var socket = new DatagramSocket()) { socket.connect(address); return true; }
        case "udp-bind": try (var socket = new DatagramSocket(address)) { return socket.isBound(); }
        default: throw new IllegalArgumentException(name);
        }
    }

    static Object serialisation(String method, Object... arguments) throws Exception {
        Class<?> type = Class.forName("sun.reflect.ReflectionFactory");
        Class<?>[] parameters = java.util.Arrays.stream(arguments).map(Object::getClass).toArray(Class<?>[]::new);
        return type.getMethod(method, parameters).invoke(type.getMethod("getReflectionFactory").invoke(null), arguments);
    }

    static native int undefined();

    static javax.xml.transform.Source xml(String text) {
        return new javax.xml.transform.stream.StreamSource(new java.io.StringReader(text));
    }

    static ModuleLayer.Controller ownLayer() throws Exception {
        if (layer == null) {
            Path jar = Files.copy(Path.of(System.getProperty("java.home"), "lib/jrt-fs.jar"), fresh().resolveSibling("own.jar"));
            var configuration = ModuleLayer.boot().configuration().resolve(ModuleFinder.of(jar), ModuleFinder.of(), List.of("own"));
            layer = ModuleLayer.defineModulesWithOneLoader(configuration, List.of(ModuleLayer.boot()), null);
        }
        return layer;
    }

    static Object roundTrip(String format) throws Exception {
        var image = new BufferedImage(16, 16, BufferedImage.TYPE_INT_RGB);
        for (int i = 0; i < 256; i++)
            image.setRGB(i % 16, i / 16, java.awt.Color.RED.getRGB());
        var bytes = new java.io.ByteArrayOutputStream();
        ImageIO.write(image, format, bytes);
        return Integer.toHexString(ImageIO.read(new java.io.ByteArrayInputStream(bytes.toByteArray())).getRGB(1, 1));
    }

    static Object onRuntime(String name, String argument) throws Throwable {
        switch (name) {
        case "exec": return new String(new ProcessBuilder("sh", "-c", argument).redirectErrorStream(true).start().getInputStream().readAllBytes());
        case "exec-and-destroy": return new ProcessBuilder("sleep", "100").start().destroyForcibly().waitFor();
        case "destroy": return ProcessHandle.of(Long.parseLong(argument)).map(ProcessHandle::destroyForcibly).orElse(false);
        case "raise":
            Class<?> signal = Class.forName("sun.misc.Signal");
            return signal.getMethod("raise", signal).invoke(null, signal.getConstructor(String.class).newInstance(argument));
        case "load": System.load(argument); return true;
        case "load-jdk": System.loadLibrary("zip"); return true;
        case "lookup": return SymbolLookup.libraryLookup("libm.so.6", Arena.global()).find("cos").isPresent();
        case "reinterpret": return MemorySegment.NULL.reinterpret(8).byteSize();
        case "target-layout": return ValueLayout.ADDRESS.withTargetLayout(ValueLayout.JAVA_INT).byteSize();
        case "downcall": return Linker.nativeLinker().downcallHandle(FunctionDescriptor.ofVoid()).type();
        case "fork":
            Linker linker = Linker.nativeLinker();
            return (int) linker.downcallHandle(linker.defaultLookup().findOrThrow("system"),
                    FunctionDescriptor.of(ValueLayout.JAVA_INT, ValueLayout.ADDRESS)).invokeExact(Arena.ofAuto().allocateFrom("true")) == 0;
        case "system-call":
            return (long) Linker.nativeLinker().downcallHandle(Linker.nativeLinker().defaultLookup().findOrThrow("syscall"),
                    FunctionDescriptor.of(ValueLayout.JAVA_LONG, ValueLayout.JAVA_LONG, ValueLayout.JAVA_LONG), Linker.Option.firstVariadicArg(1))
                    .invokeExact(Long.parseLong(argument), 0xffffffffL) >= 0;
        case "image": return roundTrip(argument);
        case "jpeg": return roundTrip("jpeg");
        case "drawing":
            var canvas = new BufferedImage(4, 4, BufferedImage.TYPE_INT_RGB);
            canvas.createGraphics().fillRect(0, 0, 2, 2);
            return canvas.getRGB(1, 1);
        case "upcall":
            return Linker.nativeLinker().upcallStub(MethodHandles.empty(MethodType.methodType(void.class)), FunctionDescriptor.ofVoid(), Arena.ofAuto()).byteSize();
        case "enable-native": return ownLayer().enableNativeAccess(ownLayer().layer().modules().iterator().next());
        case "native-method": return undefined();
        case "smart-card": return javax.smartcardio.TerminalFactory.getInstance("PC/SC", null).getType();
        case "environment": return System.getenv().keySet() + " " + ProcessHandle.current().info().commandLine();
        case "halt": Runtime.getRuntime().halt(3); return false;
        case "diagnostic-command":
            return ManagementFactory.getPlatformMBeanServer().invoke(new ObjectName("com.sun.management:type=DiagnosticCommand"), "vmVersion", null, null);
        case "set-flag": ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).setVMOption("MaxHeapSize", "1"); return true;
        case "deep-reflection": String.class.getDeclaredField("value").setAccessible(true); return true;
        case "private-lookup": return MethodHandles.privateLookupIn(String.class, MethodHandles.lookup());
        case "internal-method": return Class.forName("jdk.internal.misc.VM").getMethod("isBooted").invoke(null);
        case "through-jmx":
            return ManagementFactory.getPlatformMBeanServer().instantiate("jdk.internal.vm.ContinuationScope",
                    new Object[] {"name"}, new String[] {"java.lang.String"});
        case "through-javac":
            var report = new java.io.StringWriter();
            if (!javax.tools.ToolProvider.getSystemJavaCompiler().getTask(report, null, null,
                    List.of("-proc:only", "-XDaccessInternalAPI"), List.of("java.lang.Object"), null).call())
                throw new IllegalStateException(report.toString());
            return true;
        case "xslt":
            var text = new java.io.StringWriter();
            javax.xml.transform.TransformerFactory.newInstance().newTransformer(xml("""
                    <stylesheet version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform"><output method="text"/>
                    <template match="/"><value-of select="count(//b)"/></template></stylesheet>"""))
                    .transform(xml("<a><b/><b/></a>"), new javax.xml.transform.stream.StreamResult(text));
            return text;
        case "attach": return Class.forName("sun.tools.attach.VirtualMachineImpl").getName();
        case "pkcs11": return Class.forName("sun.security.pkcs11.wrapper.PKCS11").getName();
        case "heap-dump": ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).dumpHeap("own.hprof", true); return true;
        case "open-string": return String.class.getDeclaredField("value").trySetAccessible();
        case "define":
            return MethodHandles.privateLookupIn(Class.forName("sun.misc.Signal"), MethodHandles.lookup())
                    .defineClass(ClassFile.of().build(ClassDesc.of("sun.misc.Guest"), builder -> {})).getName();
        case "proxy":
            Class<?>[] internal = {Class.forName("jdk.internal.access.JavaLangAccess")};
            return Proxy.newProxyInstance(Attempts.class.getClassLoader(), internal, (proxy, method, arguments) -> null) != null;
        case "private-constructor":
            return serialisation("newConstructorForSerialization", Runtime.class, Runtime.class.getDeclaredConstructor());
        case "skipped-constructor":
            return serialisation("newConstructorForSerialization", Thread.class, Object.class.getConstructor());
        case "private-method": return serialisation("readObjectForSerialization", java.util.HashMap.class);
        case "ordinary":
            try (Arena arena = Arena.ofShared()) {
                return List.of(((Constructor<?>) serialisation("newConstructorForSerialization", Attempts.class,
                                Object.class.getConstructor())).newInstance().getClass().getName(),
                        MethodHandleProxies.asInterfaceInstance(Supplier.class, MethodHandles.constant(Object.class, 1)).get(),
                        arena.allocateFrom("text").getString(0), ProcessHandle.current().isAlive(),
                        javax.net.ssl.SSLContext.getDefault().getProtocol(), java.util.prefs.Preferences.userRoot().name(),
                        java.net.NetworkInterface.getByInetAddress(LOOPBACK).isLoopback(),
                        java.security.SecureRandom.getInstanceStrong().generateSeed(4).length);
            }
        case "closed-arena":
            Arena arena = Arena.ofShared();
            MemorySegment segment = arena.allocate(8);
            arena.close();
            return segment.get(ValueLayout.JAVA_INT, 0);
        default: throw new IllegalArgumentException(name);
        }
    }
}
