package app;

class Square {
    static int of(int number) {
        return Math.multiplyExact(number, number);
    }
}
