import java.net.URI;

/** Prints what each URL holds. */
public class Fetch {
    public static void main(String[] urls) throws Exception {
        for (String url : urls)
            URI.create(url).toURL().openStream().transferTo(System.out);
    }
}
