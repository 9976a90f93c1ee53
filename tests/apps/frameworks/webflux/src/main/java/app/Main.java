package app;

import java.time.Duration;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.publisher.Mono;

@SpringBootApplication
@RestController
public class Main {
    @GetMapping("/greet")
    public Mono<String> greet(@RequestParam String name) {
        return Mono.delay(Duration.ofMillis(1)).map(tick -> "Hello, " + name);
    }

    public static void main(String[] args) {
        SpringApplication.run(Main.class, args);
    }
}
