import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.net.http.WebSocket;
import java.security.MessageDigest;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;

/** Echoes WebSocket frames of up to 125 bytes, and calls the URL in its query with the JDK's clients. */
public class Sockets {
    public static void main(String[] args) throws IOException {
        var listener = new ServerSocket(Integer.parseInt(System.getenv("PORT")));
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook")));
        while (true) {
            Socket socket = listener.accept();
            new Thread(() -> {
                try (socket) {
                    serve(new DataInputStream(new BufferedInputStream(socket.getInputStream())), socket.getOutputStream());
                } catch (Exception e) {
                    System.out.println(e);
                }
            }).start();
        }
    }

    static String line(DataInputStream input) throws IOException {
        var line = new StringBuilder();
        for (int next; (next = input.readUnsignedByte()) != '\n';)
            line.append((char) next);
        return line.toString().strip();
    }

    static void serve(DataInputStream input, OutputStream output) throws Exception {
        String[] target = line(input).split(" ")[1].split("\\?", 2);
        Map<String, String> headers = new HashMap<>();
        for (String line; !(line = line(input)).isEmpty();)
            headers.put(line.split(":")[0].toLowerCase(), line.split(":", 2)[1].strip());
        if (!"websocket".equals(headers.get("upgrade"))) {
            String body = target.length == 2 ? call(target[0], URI.create(target[1])) : "upgrade " + headers.get("upgrade");
            output.write(("HTTP/1.0 200 OK\r\n\r\n" + body).getBytes());
            return;
        }
        byte[] digest = MessageDigest.getInstance("SHA-1")
            .digest((headers.get("sec-websocket-key") + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11").getBytes());
        output.write(("HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\nConnection: upgrade\r\nSec-WebSocket-Accept: "
            + Base64.getEncoder().encodeToString(digest) + "\r\n\r\n" + (target[0].equals("/greet") ? "\1\2hi" : "")).getBytes());
        if (target[0].equals("/bytes"))
            input.transferTo(output);
        for (int kind; (kind = input.read()) >= 0;) {
            int length = input.read() & 127;
            byte[] mask = input.readNBytes(4), frame = new byte[2 + length];
            input.readFully(frame, 2, length);
            for (int i = 0; i < length; i++)
                frame[2 + i] ^= mask[i % 4];
            frame[0] = (byte) kind;
            frame[1] = (byte) length;
            output.write(frame);
        }
        System.out.println("closed");
    }

    static String call(String how, URI uri) {
        try {
            if (how.equals("/url"))
                return new String(uri.toURL().openStream().readAllBytes());
            var client = HttpClient.newHttpClient();
            if (how.equals("/client")) {
                var request = HttpRequest.newBuilder(uri).header("X-Sunda-Caller", "forged").build();
                var response = client.send(request, HttpResponse.BodyHandlers.ofString());
                client.shutdownNow();
                return response.statusCode() + " " + response.body();
            }
            var answer = new CompletableFuture<String>();
            client.newWebSocketBuilder().buildAsync(uri, new WebSocket.Listener() {
                @Override
                public CompletionStage<?> onText(WebSocket socket, CharSequence text, boolean last) {
                    answer.complete(text.toString());
                    return null;
                }
            }).get().sendText("there and back", true);
            return answer.get();
        } catch (Exception e) {
            return e.toString();
        }
    }
}
