package app;

import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

@SpringBootApplication
@RestController
public class Main {
    public record Status(String app, String release, long requests) {}

    public record Order(String customer, List<Integer> items) {}

    private final AtomicLong requests = new AtomicLong();

    @GetMapping("/status")
    public Status status() {
        return new Status("spring", "release-000000", requests.incrementAndGet());
    }

    @PostMapping("/echo")
    public Order echo(@RequestBody Order order) {
        return order;
    }

    public static void main(String[] args) {
        SpringApplication.run(Main.class, args);
    }
}
