// Runs before a page's own scripts, and tells when they have nothing left to do.
(() => {
  const LONGEST_TIMER = 2000; // A longer one is a timeout or a refresh, not a step in drawing the page.
  const LONGEST_CHAIN = 3; // Timers that keep setting timers are a clock or a carousel.
  const TICK = 10;
  const SLOWEST_COUNT = 20; // A number that counts up, frame by frame, may rest for so many ticks.
  const later = setTimeout.bind(window);
  const whenIdle = requestIdleCallback.bind(window);
  const timers = new Set(), frames = new Set();
  let chain = 0, reading = 0, changes = 0, counting = 0;

  window.setTimeout = (work, delay, ...rest) => {
    if (typeof work !== "function" || delay > LONGEST_TIMER) return later(work, delay, ...rest);
    const link = chain + 1;
    const timer = later(() => {
      timers.delete(timer);
      chain = link;
      try { work.apply(window, rest); } finally { chain = 0; }
    }, delay);
    if (link <= LONGEST_CHAIN) timers.add(timer);
    return timer;
  };
  for (const name of ["clearTimeout", "clearInterval"]) {
    const clear = window[name].bind(window);
    window[name] = timer => { timers.delete(timer); clear(timer); };
  }
  for (const name of ["json", "text", "arrayBuffer", "blob"]) {
    const read = Response.prototype[name];
    Response.prototype[name] = function () {
      reading++;
      return read.call(this).finally(() => { reading--; changes++; });
    };
  }
  const [onFrame, dropFrame] = [requestAnimationFrame.bind(window), cancelAnimationFrame.bind(window)];
  window.requestAnimationFrame = work => {
    const frame = onFrame(time => { frames.delete(frame); work(time); });
    frames.add(frame);
    return frame;
  };
  window.cancelAnimationFrame = frame => { frames.delete(frame); dropFrame(frame); };
  new MutationObserver(found => {
    changes++;
    if (found.some(change => change.type === "characterData")) counting = SLOWEST_COUNT;
  }).observe(document, { childList: true, characterData: true, subtree: true });
  delete window.RTCPeerConnection;
  delete window.webkitRTCPeerConnection;
  // A router may not hold the tab back when it is cleared.
  navigation.addEventListener("navigate", event => {
    if (event.destination.url === "about:blank") event.stopImmediatePropagation();
  });
  if (window === top) try { sessionStorage.clear(); window.name = ""; } catch {}

  // Scripts can nest what HTML cannot, and a parser would end the outer element there. Not so across a <marquee>.
  const MISNESTED = "a a, p :is(div, p, ul, ol, dl, table, section, figure, pre, blockquote, hr, h1, h2, h3, h4, h5, h6)";
  Object.defineProperty(window, "recrawlHtml", {
    value: () => {
      let root = document.documentElement;
      if (root.querySelector(MISNESTED)) {
        root = document.implementation.createHTMLDocument().importNode(root, true);
        const inner = [...root.querySelectorAll(MISNESTED)];
        for (const node of inner.filter(node => node.matches("a") || node.parentElement.closest("p, div, li, td").matches("p"))) {
          const fence = root.ownerDocument.createElement("marquee");
          node.replaceWith(fence);
          fence.append(node);
        }
      }
      return "<!DOCTYPE html>" + root.outerHTML;
    },
  });

  // Resolves to the number of elements, once the page is still or has had its time. It counts turns of the
  // page's own event loop and not the clock, so that a busy machine cannot make a page look finished.
  Object.defineProperty(window, "recrawlStill", {
    value: async () => {
      for (let turns = 0, stillTurns = 0; stillTurns < 2 && turns < (LONGEST_TIMER + 500) / TICK; ) {
        const seen = changes;
        const isBusy = () =>
          timers.size || reading || changes !== seen || (counting > 0 && frames.size) || document.readyState === "loading";
        counting--;
        await new Promise(wake => later(wake, TICK));
        if (!isBusy()) await new Promise(wake => whenIdle(wake, { timeout: 1000 }));
        stillTurns = isBusy() ? 0 : stillTurns + 1;
        if (document.readyState !== "loading") turns++;
      }
      return document.getElementsByTagName("*").length;
    },
  });
})();
