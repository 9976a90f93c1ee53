package app;

import java.util.List;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

@SpringBootApplication
@RestController
public class Main {
    private final Guests guests;

    public Main(Guests guests) {
        this.guests = guests;
    }

    @GetMapping("/greet")
    @Transactional
    public String greet(@RequestParam String name) {
        Guest guest = new Guest();
        guest.name = name;
        return "Hello, " + guests.save(guest).name;
    }

    @GetMapping("/guests")
    public List<Guest> guests(@RequestParam String name) {
        return guests.findByName(name);
    }

    public static void main(String[] args) {
        SpringApplication.run(Main.class, args);
    }
}
