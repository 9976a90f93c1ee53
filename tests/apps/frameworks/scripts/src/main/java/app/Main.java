package app;

import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import javax.script.ScriptEngine;
import javax.script.ScriptEngineManager;
import javax.script.ScriptException;

/** Usage: Main ENGINE SCRIPT. Each request runs the script anew, with the guest's name in place of NAME. */
public class Main {
    public static void main(String[] args) throws Exception {
        ScriptEngine engine = new ScriptEngineManager().getEngineByName(args[0]);
        HttpServer server = HttpServer.create(new InetSocketAddress(8080), 0);
        server.createContext("/greet", exchange -> {
            try (exchange) {
                String name = exchange.getRequestURI().getQuery().substring("name=".length());
                byte[] body = engine.eval(args[1].replace("NAME", name)).toString().getBytes();
                exchange.sendResponseHeaders(200, body.length);
                exchange.getResponseBody().write(body);
            } catch (ScriptException e) {
                e.printStackTrace();
            }
        });
        server.start();
    }
}
