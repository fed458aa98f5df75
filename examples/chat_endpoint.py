"""A questioner that asks a chat model behind an OpenAI-style endpoint, and tries again when a request fails.

Copy this file into your project's plugins/, and name it in params.yaml:

    questioners:
      chat: {ask: plugins.chat_endpoint:ask, url: "http://localhost:8000/v1", model: my-model, batch_size: 16}

Set `evaluate.games` too, and see with `guesswhat run --dry-run` how many replies that takes at most. If the
endpoint needs a key, put it into the environment variable OPENAI_API_KEY, and never into params.yaml.
The model is sent only the dialogue, so it plays blind.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import urllib3

from guesswhat import GuessWhatError
from guesswhat.notebook import QuestionerView

RULES = (
    "I am thinking of one object in a picture. Find it with yes-or-no questions, one in each reply. "
    "Reply DONE when you know enough. I understand only simple questions like these:"
)
EXAMPLES_SHOWN = 60
REQUESTS_AT_ONCE = 8
TIMEOUT_SECONDS = 120


def ask(games: list[QuestionerView], url: str, model: str, backoff: float = 1.0) -> list[str | None]:
    """Return each game's next question. Retries wait 0, 2, 4, 8, ... times `backoff` seconds."""
    # A lost connection, a rate limit or a server's fault may pass. Any other error would only be repeated.
    retries = urllib3.Retry(
        total=6, backoff_factor=backoff, status_forcelist=(429, 500, 502, 503, 504), allowed_methods=["POST"]
    )
    key = os.environ.get("OPENAI_API_KEY")
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    client = urllib3.PoolManager(
        headers=headers, retries=retries, timeout=TIMEOUT_SECONDS, maxsize=REQUESTS_AT_ONCE
    )

    def next_question(game: QuestionerView) -> str | None:
        request = {"model": model, "messages": messages(game), "temperature": 0}
        try:
            response = client.request("POST", f"{url.rstrip('/')}/chat/completions", json=request)
        except urllib3.exceptions.HTTPError as error:
            raise GuessWhatError(f"{url}: does not answer ({error}). Run again to go on") from error
        if response.status != 200:
            raise GuessWhatError(
                f"{url}: answered with the status {response.status}: {response.data[:200]!r}"
            )
        reply = response.json()["choices"][0]["message"]["content"] or ""
        return None if reply.strip().upper().startswith("DONE") else reply

    with client, ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        return list(pool.map(next_question, games))


def messages(game: QuestionerView) -> list[dict[str, str]]:
    """Return the chat so far. It opens with the rules, and with the questions that the Oracle knows best."""
    chat = [{"role": "user", "content": "\n".join([RULES, *game.oracle_questions[:EXAMPLES_SHOWN]])}]
    for question, answer in game.dialogue:
        chat.append({"role": "assistant", "content": question})
        chat.append({"role": "user", "content": answer})
    return chat
