export STAGE=production
export MAIL_TIMEOUT=120
export APP_MAIL_RETRIES=2
