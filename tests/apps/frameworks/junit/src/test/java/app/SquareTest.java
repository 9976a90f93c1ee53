package app;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SquareTest {
    @ParameterizedTest
    @CsvSource({"0, 0", "-3, 9", "12, 144"})
    void squares(int number, int square) {
        assertEquals(square, Square.of(number));
    }

    @Test
    void overflowThrows() {
        System.out.println("running on " + System.getProperty("java.vm.name"));
        assertThrows(ArithmeticException.class, () -> Square.of(1 << 16));
    }
}
