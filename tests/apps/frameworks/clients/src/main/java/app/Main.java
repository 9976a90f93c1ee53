package app;

import com.sun.net.httpserver.HttpHandler;
import com.sun.net.httpserver.HttpServer;
import java.io.ByteArrayInputStream;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.sql.DriverManager;
import java.util.concurrent.Callable;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;

/** Connects out: to the database at DATABASE, and to the HTTPS server at URL, whose CERTIFICATE it trusts. */
public class Main {
    private static String query() throws Exception {
        try (var database = DriverManager.getConnection(System.getenv("DATABASE"));
                var sql = database.createStatement()) {
            sql.execute("create temporary table numbers as select generate_series(1, 1000) as n");
            var rows = sql.executeQuery("select sum(n) from numbers");
            rows.next();
            return rows.getString(1);
        }
    }

    private static String fetch() throws Exception {
        var pem = new ByteArrayInputStream(System.getenv("CERTIFICATE").getBytes());
        KeyStore store = KeyStore.getInstance("PKCS12");
        store.load(null, null);
        store.setCertificateEntry("peer", CertificateFactory.getInstance("X.509").generateCertificate(pem));
        var trust = TrustManagerFactory.getInstance("PKIX");
        trust.init(store);
        SSLContext tls = SSLContext.getInstance("TLS");
        tls.init(null, trust.getTrustManagers(), null);
        try (HttpClient client = HttpClient.newBuilder().sslContext(tls).build()) {
            HttpRequest request = HttpRequest.newBuilder(URI.create(System.getenv("URL"))).build();
            return client.send(request, HttpResponse.BodyHandlers.ofString()).body();
        }
    }

    private static HttpHandler answering(Callable<String> work) {
        return exchange -> {
            try (exchange) {
                byte[] body = work.call().getBytes();
                exchange.sendResponseHeaders(200, body.length);
                exchange.getResponseBody().write(body);
            } catch (Exception e) {
                e.printStackTrace();
            }
        };
    }

    public static void main(String[] args) throws Exception {
        HttpServer server = HttpServer.create(new InetSocketAddress(8080), 0);
        server.createContext("/query", answering(Main::query));
        server.createContext("/fetch", answering(Main::fetch));
        server.start();
    }
}
