import com.sun.net.httpserver.HttpServer;
import java.io.FileOutputStream;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Proxy;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.sql.Driver;
import java.sql.DriverManager;
import java.util.Timer;
import java.util.TimerTask;
import java.util.logging.Logger;
import java.util.zip.Deflater;
import javax.management.ObjectName;

/** A service that holds on to all that keeps an undeployed app alive in a servlet container. */
public class Leaky {
    public interface HoardMBean {
        int getSize();
    }

    public static class Hoard implements HoardMBean {
        final Object[] things = {new byte[200_000], ByteBuffer.allocateDirect(200_000), new Deflater(), Logger.getLogger("a")};

        @Override
        public int getSize() {
            return things.length;
        }
    }

    static final ThreadLocal<Hoard> LOCAL = ThreadLocal.withInitial(Hoard::new);
    static FileOutputStream neverClosed;

    public static void main(String[] args) throws Exception {
        new Timer().schedule(new TimerTask() {
            @Override
            public void run() {
                LOCAL.get();
            }
        }, 0, 10);
        DriverManager.registerDriver((Driver) Proxy.newProxyInstance(Leaky.class.getClassLoader(),
                new Class<?>[] {Driver.class}, (_, _, _) -> "driver"));
        Runtime.getRuntime().addShutdownHook(new Thread(LOCAL::get));
        ManagementFactory.getPlatformMBeanServer().registerMBean(LOCAL.get(), new ObjectName("leaky:type=Hoard"));
        neverClosed = new FileOutputStream("never-closed");
        HttpServer server = HttpServer.create(new InetSocketAddress(80), 0);
        server.createContext("/", exchange -> {
            exchange.getRequestBody().readAllBytes();
            exchange.sendResponseHeaders(200, 1);
            exchange.getResponseBody().write('0' + LOCAL.get().getSize());
            exchange.close();
        });
        server.start();
    }
}
