package app;

import com.fasterxml.jackson.databind.ObjectMapper;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;

public class Main extends HttpServlet {
    public record Status(String app, String release, long requests) {}

    public record Order(String customer, List<Integer> items) {}

    private final ObjectMapper mapper = new ObjectMapper();
    private final AtomicLong requests = new AtomicLong();

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        answer(response, new Status("tomcat", "release-000000", requests.incrementAndGet()));
    }

    @Override
    protected void doPost(HttpServletRequest request, HttpServletResponse response) throws IOException {
        answer(response, mapper.readValue(request.getInputStream(), Order.class));
    }

    private void answer(HttpServletResponse response, Object value) throws IOException {
        response.setContentType("application/json");
        mapper.writeValue(response.getOutputStream(), value);
    }

    public static void main(String[] args) throws Exception {
        Tomcat tomcat = new Tomcat();
        tomcat.setBaseDir(Files.createTempDirectory("tomcat").toString());
        tomcat.setPort(Integer.parseInt(System.getenv("PORT")));
        tomcat.getConnector();
        Context context = tomcat.addContext("", null);
        Tomcat.addServlet(context, "main", new Main());
        context.addServletMappingDecoded("/status", "main");
        context.addServletMappingDecoded("/echo", "main");
        tomcat.start();
        tomcat.getServer().await();
    }
}
