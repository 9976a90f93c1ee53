package bench.programs;

import bench.Program;
import bench.Samples;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.security.KeyFactory;
import java.security.MessageDigest;
import java.security.PrivateKey;
import java.security.Signature;
import java.security.spec.RSAPrivateKeySpec;
import java.util.Arrays;
import java.util.Base64;
import java.util.Random;
import java.util.zip.CRC32;
import java.util.zip.CRC32C;
import javax.crypto.Cipher;
import javax.crypto.Mac;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/** What tokens and TLS ask of the JDK's own providers: digests, MACs, ciphers, RSA, Base64 and checksums. */
public class JdkCrypto implements Program {
    private final byte[] text = new Samples().words(3000).getBytes(StandardCharsets.UTF_8);
    private final SecretKeySpec key = new SecretKeySpec(Arrays.copyOf(text, 32), "AES");
    private final PrivateKey signingKey;

    public JdkCrypto() throws Exception {
        Random random = new Random(7);
        BigInteger p = BigInteger.probablePrime(512, random), q = BigInteger.probablePrime(512, random);
        BigInteger order = p.subtract(BigInteger.ONE).multiply(q.subtract(BigInteger.ONE));
        RSAPrivateKeySpec spec = new RSAPrivateKeySpec(p.multiply(q), BigInteger.valueOf(65537).modInverse(order));
        signingKey = KeyFactory.getInstance("RSA").generatePrivate(spec);
    }

    private byte[] thereAndBack(String name, java.security.spec.AlgorithmParameterSpec parameters) throws Exception {
        Cipher cipher = Cipher.getInstance(name);
        cipher.init(Cipher.ENCRYPT_MODE, key, parameters);
        byte[] sealed = cipher.doFinal(text);
        cipher.init(Cipher.DECRYPT_MODE, key, parameters);
        check(Arrays.equals(cipher.doFinal(sealed), text), name + " gives the text back");
        return sealed;
    }

    @Override
    public long run() throws Exception {
        CRC32 sum = new CRC32();
        CRC32C other = new CRC32C();
        for (int round = 0; round < 8; round++) {
            for (String name : new String[] {"MD5", "SHA-1", "SHA-256", "SHA-512"}) {
                sum.update(MessageDigest.getInstance(name).digest(text));
            }
            Mac mac = Mac.getInstance("HmacSHA256");
            mac.init(key);
            for (int at = 0; at < 4000; at += 100) {
                mac.update(text, at, 100);
                sum.update(mac.doFinal());
            }
            sum.update(thereAndBack("AES/GCM/NoPadding", new GCMParameterSpec(128, text, round, 12)));
            other.update(thereAndBack("AES/CBC/PKCS5Padding", new IvParameterSpec(text, round, 16)));
            other.update(thereAndBack("AES/CTR/NoPadding", new IvParameterSpec(text, round, 16)));
            byte[] encoded = Base64.getEncoder().encode(text);
            check(Arrays.equals(Base64.getDecoder().decode(encoded), text), "Base64 gives the text back");
        }
        Signature signature = Signature.getInstance("SHA256withRSA");
        signature.initSign(signingKey);
        signature.update(text);
        BigInteger number = new BigInteger(1, signature.sign());
        return sum.getValue() * 31 + other.getValue() + number.pow(20).toString().hashCode();
    }
}
