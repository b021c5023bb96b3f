// Anthropic's SDK with its defaults. It then stays, so that its memory can be searched.
const Anthropic = require("@anthropic-ai/sdk");

new Anthropic().messages
  .stream({ model: "mock", max_tokens: 9, messages: [{ role: "user", content: "hello" }] })
  .on("text", (text) => console.log(`text: ${text}`))
  .finalMessage()
  .then((message) => {
    console.log(`whole: ${message.content[0].text}`);
    setTimeout(() => {}, 100000);
  });
