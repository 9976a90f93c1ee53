package app;

import java.util.List;
import org.springframework.data.jpa.repository.JpaRepository;

public interface Guests extends JpaRepository<Guest, Long> {
    List<Guest> findByName(String name);
}
