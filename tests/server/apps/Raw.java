import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.atomic.AtomicInteger;

/** A web app that answers with whatever bytes the query holds, and so can misbehave. It reads no bodies. */
public class Raw {
    static final AtomicInteger connections = new AtomicInteger();

    public static void main(String[] args) throws IOException {
        var listener = new ServerSocket(Integer.parseInt(System.getenv("PORT")), 50, InetAddress.getLoopbackAddress());
        while (true) {
            Socket socket = listener.accept();
            new Thread(() -> {
                try (socket) {
                    serve(socket, connections.incrementAndGet());
                } catch (IOException e) {
                    System.out.println(e);
                }
            }).start();
        }
    }

    static void serve(Socket socket, int number) throws IOException {
        var input = new BufferedReader(new InputStreamReader(socket.getInputStream(), StandardCharsets.ISO_8859_1));
        boolean first = true;
        for (String line; (line = input.readLine()) != null; first = false) {
            String[] target = line.split(" ")[1].split("\\?", 2);
            while (!input.readLine().isEmpty())
                continue;
            // As an app does that closes an idle connection just when a request arrives.
            if (target[0].equals("/only-first") && !first)
                return;
            String response = target.length == 2 ? URLDecoder.decode(target[1], StandardCharsets.ISO_8859_1)
                : "HTTP/1.1 200 OK\r\nContent-Length: 0\r\nX-Connection: " + number + "\r\n\r\n";
            socket.getOutputStream().write(response.getBytes(StandardCharsets.ISO_8859_1));
            if (target[0].equals("/close"))
                return;
        }
    }
}
