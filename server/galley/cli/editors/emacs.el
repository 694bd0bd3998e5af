;;; Galley for Emacs 30 or later. Add this to your init file.  -*- lexical-binding: t -*-
;; Eglot runs one server in a buffer. Where you have the language's own server, Galley joins it
;; through `rass' (pip install rassumfrassum). Without `rass', that language is left as it is.
(require 'eglot)
(require 'diff-mode)
(require 'map)

(define-derived-mode galley-mode nil "Galley"
  "The review, the transcript and the list of sessions."
  (setq-local eglot-stay-out-of '(flymake eldoc imenu) backup-inhibited t)
  (setq font-lock-defaults '((("^\\+.*" . 'diff-added) ("^-.*" . 'diff-removed) ("^@@.*" . 'diff-header)
                              ("^\\(?:[?!]\\|# \\(?:!\\|CONFLICT\\|SENSITIVE\\)\\)" . 'warning)
                              ("^\\(?:==\\|diff\\|# Galley\\) .*" . 'bold) ("^>.*" . 'font-lock-keyword-face)
                              ("^# \\(?:|\\|Checks:\\).*" . 'default) ("^\\(?:[#*~]\\|  [*:(]\\).*" . 'shadow))
                             t)
        truncate-lines nil word-wrap t wrap-prefix "  "))
(add-to-list 'auto-mode-alist '("/\\.galley/" . galley-mode))

(defclass galley-server (eglot-lsp-server) ())
(cl-defmethod eglot-initialization-options ((_ galley-server)) '(:save t))

(defun galley--installed (contact)
  "The command in CONTACT, from `eglot-server-programs', unless its program is missing."
  (when (functionp contact)
    (setq contact (ignore-errors (apply contact nil (unless (eql (cdr (func-arity contact)) 1) '(nil))))))
  (and (consp contact)
       (or (seq-some #'integerp contact) (executable-find (or (seq-find #'stringp contact) "galley")))
       contact))

(defun galley--rass-preset ()
  "A file that makes `rass' wait for both servers to start. It would drop one that is 3 seconds slower."
  (let ((file (expand-file-name (locate-user-emacs-file "galley-rass.py"))))
    (unless (file-exists-p file)
      (with-temp-file file
        (insert "from rassumfrassum.frassum import LspLogic
class Patient(LspLogic):
    def get_aggregation_timeout_ms(self, method):
        return 25000 if method == 'initialize' else super().get_aggregation_timeout_ms(method)
def logic_class():
    return Patient
")))
    file))

(defun galley--programs ()
  "`eglot-server-programs' with Galley: beside each installed server, and alone for the rest."
  (let ((alone '(galley-mode text-mode conf-mode emacs-lisp-mode makefile-mode sql-mode)) kept)
    (pcase-dolist (`(,modes . ,contact) eglot-server-programs)
      (let ((modes (if (or (symbolp modes) (keywordp (cadr modes))) (list modes) modes))
            (command (galley--installed contact)))
        (cond ((not command) (setq alone (append modes alone)))
              ((and (seq-every-p #'stringp command) (executable-find "rass"))
               (push `((,@modes galley-mode) galley-server "rass" ,(galley--rass-preset) "--" ,@command "--" "galley" "lsp")
                     kept))
              (t (push (cons modes contact) kept)))))
    (reverse (cons `(,alone galley-server "galley" "lsp") kept))))
(define-advice eglot--guess-contact (:around (guess &rest arguments) galley)
  (let ((eglot-server-programs (if (file-remote-p default-directory) eglot-server-programs (galley--programs))))
    (apply guess arguments)))

;; With several languages, a project has several servers. A document belongs to the one that showed it.
(defvar galley--documents nil)
(cl-defmethod eglot-handle-request
  ((server galley-server) (_method (eql window/showDocument)) &key uri selection &allow-other-keys)
  (if (not (string-search "/.galley/" uri))
      (cl-call-next-method)
    (push (cons (eglot-uri-to-path uri) server) galley--documents)
    ;; Eglot would take the focus from the minibuffer, and the rest of your command would go into the document.
    (if (active-minibuffer-window)
        '(:success :json-false)
      ;; With its server still bound, Eglot would announce the file once before it has a language.
      (pop-to-buffer (let (eglot--cached-server) (find-file-noselect (eglot-uri-to-path uri))))
      (when selection (goto-char (car (eglot-range-region selection))))
      '(:success t))))
(define-advice eglot-current-server (:before-until () galley)
  (let ((server (cdr (assoc buffer-file-name galley--documents))))
    (and server (derived-mode-p 'galley-mode) (jsonrpc-running-p server) server)))

;; Eglot would start each message with "Server reports", and show a run's progress only as a percentage.
(cl-defmethod eglot-handle-notification
  ((_ galley-server) (_method (eql window/showMessage)) &key message &allow-other-keys)
  ;; A question stands in full under the line that you are on.
  (message "%s" (if (string-prefix-p "Galley asks" message)
                    (truncate-string-to-width message (1- (frame-width)) nil nil t)
                  message)))
(defvar galley--activity nil)
(cl-defmethod eglot-handle-notification ((_ galley-server) (_method (eql $/progress)) &key token value)
  (if (not (string-prefix-p "galley-" (format "%s" token)))
      (cl-call-next-method)
    (let ((text (and (not (equal (plist-get value :kind) "end")) (concat "Galley: " (plist-get value :message))))
          message-log-max)
      (unless (or (active-minibuffer-window) (not (or text (equal (current-message) galley--activity))))
        (message (and text "%s") text))
      (setq galley--activity text))))

;; Flymake shows only the first line of a diagnostic, so hunks and questions stand under their lines.
(cl-defmethod eglot-handle-notification :after
  ((_ galley-server) (_method (eql textDocument/publishDiagnostics)) &key uri diagnostics &allow-other-keys)
  (when-let* ((buffer (find-buffer-visiting (eglot-uri-to-path uri))))
    (with-current-buffer buffer
      (without-restriction
        (remove-overlays nil nil 'galley t)
        (seq-doseq (each diagnostics)
          (when (equal (plist-get each :source) "galley")
            (let* ((end (cdr (eglot-range-region (plist-get each :range))))
                   (overlay (make-overlay (save-excursion (goto-char end) (pos-bol)) end nil nil t)))
              (overlay-put overlay 'galley t)
              (overlay-put overlay 'insert-behind-hooks '(galley--keep-to-line))
              (overlay-put overlay 'after-string (galley--under-line each)))))))))
(defun galley--keep-to-line (overlay &rest _)
  (save-excursion (goto-char (overlay-start overlay)) (move-overlay overlay (point) (pos-eol))))
(defun galley--rows (line width)
  "LINE broken at WIDTH. An indented line is a command, whose later rows hang."
  (let ((hang (if (string-prefix-p " " line) "      " "")))
    (when (length> line width)
      (setq line (string-replace "\n" (concat "\n" hang) (string-fill line (- width (length hang))))))
    (split-string line "\n")))
(defun galley--under-line (diagnostic)
  (let* ((text (plist-get diagnostic :message))
         (is-hint (eql (plist-get diagnostic :severity) 4))
         (face (list (if is-hint 'shadow 'bold) 'default))
         (bar (propertize "\n┃ " 'face (if is-hint '(shadow default) '(warning default))))
         (to-edge (propertize " " 'display '(space :align-to (- right 2))))
         (width (- (window-body-width (get-buffer-window)) 6)))
    (concat (propertize " " 'cursor t)
            (mapconcat (lambda (line)
                         (if (and (string-prefix-p "+" line) (not (string-prefix-p "Galley" text)))
                             (concat "\n" (propertize (concat (substring line 1) to-edge) 'face '(diff-added default)))
                           (mapconcat (lambda (row) (concat bar (propertize row 'face face))) (galley--rows line width))))
                       (split-string text "\n")))))
(add-hook 'eglot-managed-mode-hook (lambda () (unless (eglot-managed-p) (remove-overlays nil nil 'galley t))))

;; Eglot would report changes only after a pause. Galley has to know that you are typing, to leave
;; the focus with you, and it counts an edit as made only once it hears of it.
(add-hook 'eglot-managed-mode-hook
          (lambda () (when (cl-typep (eglot-current-server) 'galley-server)
                       (setq-local eglot-send-changes-idle-time 0))))
(cl-defmethod eglot-handle-request :around
  ((_ galley-server) (_method (eql workspace/applyEdit)) &key edit &allow-other-keys)
  (with-temp-message (current-message)
    (let* ((uri (map-nested-elt edit '(:documentChanges 0 :textDocument :uri) ""))
           (own (assoc (eglot-uri-to-path uri) galley--documents))
           (inhibit-message own)
           (eglot-confirm-server-edits (unless own eglot-confirm-server-edits)))
      (prog1 (cl-call-next-method)
        (dolist (buffer (buffer-list))
          (with-current-buffer buffer (when (eglot-managed-p) (eglot--signal-textDocument/didChange))))))))

;; Galley asks this for its own documents, and for applied files that had no unsaved changes.
(defun galley--stays-unsaved (uri format)
  (when-let* ((buffer (find-buffer-visiting (eglot-uri-to-path uri))))
    (with-current-buffer buffer
      (let ((save-silently t) (before-save-hook (and (eq format t) before-save-hook)))
        (with-temp-message (current-message) (ignore-errors (save-buffer))))
      (buffer-modified-p))))
(cl-defmethod eglot-handle-request ((_ galley-server) (_method (eql galley/save)) &key uris format)
  (list :unsaved (vconcat (seq-filter (lambda (uri) (galley--stays-unsaved uri format)) uris))))

(defun galley--place ()
  "This file, and the region if it is active."
  (let ((ends (if (use-region-p) (list (region-beginning) (region-end)) (list (point) (point)))))
    `(:uri ,(eglot-path-to-uri buffer-file-name)
      :range (:start ,(eglot--pos-to-lsp-position (car ends)) :end ,(eglot--pos-to-lsp-position (cadr ends))))))

;; Questions appear there, and a task from `galley' in a terminal takes it along.
(run-with-idle-timer 0.2 t (lambda ()
                             (when (and (eglot-managed-p) (cl-typep (eglot-current-server) 'galley-server))
                               (jsonrpc-notify (eglot-current-server) :galley/focus (galley--place)))))

(defun galley (task)
  "Give Galley TASK, about the region if it is active. With an empty TASK, open the review."
  (interactive "sTask: ")
  (unless (eglot-current-server) (call-interactively #'eglot))
  (eglot-execute (eglot-current-server)
                 (if (equal task "")
                     '(:command "galley.open")
                   `(:command "galley.run" :arguments [(:task ,task ,@(galley--place))]))))
