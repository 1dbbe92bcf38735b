import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import javax.jms.InvalidSelectorException;
import javax.jms.JMSException;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.filter.MessageEvaluationContext;
import org.apache.activemq.selector.SelectorParser;

/**
 * Evaluates selectors with ActiveMQ's own parser. Each line of input is a selector and then, after
 * tabs, properties as NAME:TYPE:VALUE. Each line of output is true, false, null, invalid or throws.
 */
public final class Evaluate {
    private Evaluate() {}

    public static void main(String[] arguments) throws IOException, JMSException {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var output = new StringBuilder();
        for (String line; (line = input.readLine()) != null; ) {
            String[] fields = line.split("\t");
            var message = new ActiveMQMessage();
            for (int i = 1; i < fields.length; i++) {
                String[] property = fields[i].split(":", 3);
                message.setObjectProperty(property[0], value(property[1], property[2]));
            }
            output.append(evaluate(fields[0], message)).append('\n');
        }
        System.out.print(output);
    }

    private static Object value(String type, String text) {
        return switch (type) {
            case "Boolean" -> Boolean.valueOf(text);
            case "Byte" -> Byte.valueOf(text);
            case "Integer" -> Integer.valueOf(text);
            case "Long" -> Long.valueOf(text);
            case "Float" -> Float.valueOf(text);
            case "Double" -> Double.valueOf(text);
            default -> text;
        };
    }

    private static Object evaluate(String selector, ActiveMQMessage message) {
        var context = new MessageEvaluationContext();
        context.setMessageReference(message);
        // The cache files a converting selector under the text of the plain one.
        SelectorParser.clearCache();
        try {
            return SelectorParser.parse(selector).evaluate(context);
        } catch (InvalidSelectorException refusal) {
            return "invalid";
        } catch (JMSException | RuntimeException failure) {
            return "throws";
        }
    }
}
