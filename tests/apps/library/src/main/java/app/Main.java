package app;

import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.http.ResponseEntity;
import org.springframework.stereotype.Service;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/** On the same libraries as the `spring` app, but with other routes, parameters and results. */
@SpringBootApplication
public class Main {
    public record Book(int shelf, String title, double price, boolean lent) {}

    @Service
    static class Catalogue {
        private final List<Book> books =
                IntStream.range(0, 100).mapToObj(i -> new Book(i % 10, "Volume " + i, i / 4.0, i % 3 == 0)).toList();

        List<Book> on(int shelf, int limit) {
            return books.stream().filter(book -> book.shelf() == shelf).limit(limit).toList();
        }
    }

    @RestController
    @RequestMapping("/shelves")
    record Shelves(Catalogue catalogue) {
        @GetMapping("/{shelf}")
        ResponseEntity<Map<String, Object>> shelf(@PathVariable int shelf, @RequestParam int limit) {
            return ResponseEntity.ok().header("X-Shelf", "s" + shelf).body(Map.of("books", catalogue.on(shelf, limit)));
        }
    }

    public static void main(String[] args) {
        SpringApplication.run(Main.class, args);
    }
}
